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
# Each peer runs in the same process, on the same input and threads. A ceiling is the time that the
# machine's measured bandwidth or arithmetic would allow.

# %%
summaries.notices(page)

# %%
peers.summary(page)

# %%
peers.details(page)
