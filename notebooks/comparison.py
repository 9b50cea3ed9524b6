# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
import matplotlib

from hsilab.experiments.report import openings
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import comparison
from hsilab.io import drawing

matplotlib.rcParams.update(drawing.STYLE)
page = Page("comparison", inputs)

# %% [markdown]
# # Unmixing methods compared
#
# Every method is given the true number of materials, and keeps one setting on all scenes. `unmix`
# is hsilab's own. N-FINDR, VCA and OSP pick pixels, whose abundances come from FCLS. SISAL is
# `minvol` with its author's weight of 1, and “SISAL, by noise” sets that weight by hsilab's rule.
# L1/2-NMF is `sparse_nmf`. None of the published methods is tuned to a scene here, so papers that
# tune them report lower errors.

# %%
openings.notices(page)

# %% [markdown]
# ## Accuracy
#
# The methods' abundances mean different things, so only the RMSE in the peak convention compares
# them fairly. A † marks the scenes on which hsilab's authors chose a method's settings. The scenes
# that the authors of a published method had in view are not marked.

# %%
comparison.accuracy(page)

# %% [markdown]
# ## Time
#
# Times run from a host array to the host result, after a first call.

# %%
comparison.times(page)

# %% [markdown]
# ## Purity and noise
#
# The scenes are random mixtures of spectra from the USGS library, and each seed draws other
# spectra. No share is above the purity. Unless they are varied, there are four materials, the
# purity is 1 and the SNR is 30 dB. There are 10,000 pixels at paper scale, and 1,600 at quick
# scale. A smoke run uses another scene.

# %%
comparison.sweeps(page)

# %%
page.finish()
