# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
import matplotlib

from hsilab.experiments.report import openings
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import hyca
from hsilab.io import drawing

matplotlib.rcParams.update(drawing.STYLE)
page = Page("hyca", inputs)

# %% [markdown]
# # Compressive sensing (HYCA)

# %%
openings.citation(page)
openings.notices(page)

# %% [markdown]
# ## Verdicts

# %%
openings.verdicts(page)

# %% [markdown]
# ## The simulated scene
#
# The paper gives no λ, μ or noise. Our λ and μ follow from what the encoder measures.

# %%
hyca.scene(page)
hyca.convergence(page)

# %% [markdown]
# ## Time and energy
#
# Our times run from a host array to the host result, after a first call. The paper's hardware is
# years older, so a ratio to its times says little about the code. A source that is a file's name
# holds rows that this run did not measure.

# %%
hyca.devices(page)
hyca.times(page)

# %% [markdown]
# ## Compression ratios
#
# The paper's form measures with Gaussian vectors and decodes into VCA's endmembers. hsilab's
# default takes singular vectors and measures within their span, as no coded aperture could.

# %%
hyca.real_scenes(page)

# %% [markdown]
# ## What compressive sensing is for
#
# Compressive sensing is for an instrument that cannot record, or cannot process, the whole cube.
# A coded aperture takes a few sums of each pixel's spectrum in its optics, and leaves all the
# computing to the ground. It is not a way to store a cube that you already have. For that, use
# `hsilab compress`, whose encoder sees every value and keeps what matters.
#
# Here HYCA has every advantage: its basis and its measurement vectors come from the whole cube, and
# its measurements are rounded to their noise. JPEG 2000 codes the bands, or the principal
# components, in one stream. A high PSNR does not protect rare pixels, so each codec's restored cube
# also goes to `detect` and to `unmix`. The smoke scale leaves these jobs out.

# %%
hyca.codecs(page)

# %% [markdown]
# ## Sweeps

# %%
hyca.sweeps(page)

# %%
page.finish()
