# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import summaries
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import topics

page = Page("topics", inputs)

# %% [markdown]
# # Topic models
#
# Gallardo et al., *GPU parallel implementation of dual-depth sparse probabilistic latent semantic
# analysis for hyperspectral unmixing*, with hsilab's `unmix` beside it.

# %%
summaries.notices(page)

# %% [markdown]
# ## Accuracy
#
# The paper states no number of deep topics and no sparsity; we use its code's 250 and none. Where
# our figures differ from its table, these are the known causes:
#
# - In the authors' code, topic k reads the spectrum of topic k mod 50, so DEpLSA's spectra there
#   are not those of its model.
# - That code passes Cuprite's reference spectra through a softmax before it takes SAD, so its
#   Cuprite column measures something else.
# - On Jasper, DEpLSA ends in one of several optima, so a mean over ten seeds is itself uncertain.
#
# RMSE is given as returned, and in the convention of the truth, whose spectra peak at 1. Topic
# abundances are shares of signal and those of `unmix` shares of area, so only the second compares
# them fairly.

# %%
topics.accuracy(page)
topics.spectra_and_maps(page)

# %% [markdown]
# ## Time and energy
#
# Our times run from a host array to the host result, warm. The paper's hardware is a decade older,
# so a ratio to its times says little about the code. Rows marked *reference* ship with hsilab.

# %%
topics.times(page)
topics.speedups(page)

# %% [markdown]
# ## Sweeps

# %%
topics.sweeps(page)
