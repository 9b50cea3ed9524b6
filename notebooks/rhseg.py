# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import summaries
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import rhseg

page = Page("rhseg", inputs)

# %% [markdown]
# # Hierarchical segmentation (RHSEG)
#
# Hossam et al., *Parallel RHSEG for hyperspectral image analysis using GPUs*. The paper rescans
# every pair after each merge; hsilab rescores only the merged region's edges.

# %%
summaries.notices(page)

# %% [markdown]
# ## Time and energy
#
# Our times run from a host array to the host result, warm. The paper's hardware is a decade older,
# so a ratio to its times says little about the code. Rows marked *reference* ship with hsilab.

# %%
rhseg.times(page)

# %% [markdown]
# ## Segmentations

# %%
rhseg.maps(page)
rhseg.against_exact(page)

# %% [markdown]
# ## Sweeps

# %%
rhseg.sweeps(page)
