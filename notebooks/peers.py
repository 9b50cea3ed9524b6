# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import summaries
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import peers

page = Page("peers", inputs)

# %% [markdown]
# # Against the fastest peers
#
# Each peer runs in the same process, on the same input and threads, in the layout it likes best.

# %%
summaries.notices(page)

# %%
peers.ratios(page)
