# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import summaries
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import sweeps

page = Page("sweeps", inputs)

# %% [markdown]
# # Your sweeps
#
# Bars and ± give one standard deviation over seeds.

# %%
summaries.notices(page)

# %%
sweeps.everything(page)
