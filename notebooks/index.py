# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import overview, summaries
from hsilab.experiments.report.page import Page

page = Page("index", inputs)

# %% [markdown]
# # Five GPU hyperspectral papers, reproduced
#
# Each verdict is computed from the records by the test beside it. Timing claims draw on every
# machine listed at the end, the reference rows included. All rows are in
# [metrics.csv](../metrics.csv).

# %%
summaries.notices(page)

# %%
overview.verdicts(page)

# %% [markdown]
# ## Machines

# %%
overview.machines(page)
