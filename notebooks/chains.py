# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import summaries
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import chains

page = Page("chains", inputs)

# %% [markdown]
# # Unmixing chains
#
# Sánchez et al., *Assessing the performance-energy balance of graphics processors for spectral
# unmixing*. The count stage always runs, but n is fixed at the paper's 19 and 26.

# %%
summaries.notices(page)

# %% [markdown]
# ## Time and energy
#
# Our times run from a host array to the host result, warm. The paper's hardware is a decade older,
# so a ratio to its times says little about the code. Rows marked *reference* ship with hsilab.
# A chain finds the moments once, for all its stages.

# %%
chains.times(page)
chains.eight(page)
chains.time_against_energy(page)

# %% [markdown]
# ## Accuracy
#
# RMSE is given as returned, and in the convention of Samson's and Jasper's truth, whose spectra
# peak at 1. `mixtures` is a generated scene.

# %%
chains.accuracy(page)

# %% [markdown]
# ## Counts and sweeps

# %%
chains.sweeps(page)
