# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import summaries
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import hyca

page = Page("hyca", inputs)

# %% [markdown]
# # Compressive sensing (HYCA)
#
# Bernabé et al., *A fast parallel hyperspectral coded aperture algorithm for compressive sensing
# using OpenCL*. The paper gives no λ, μ or noise; ours follow what the encoder measures.

# %%
summaries.notices(page)

# %% [markdown]
# ## The simulated scene

# %%
hyca.scene(page)
hyca.convergence(page)

# %% [markdown]
# ## Time and energy
#
# Our times run from a host array to the host result, warm. The paper's hardware is a decade older,
# so a ratio to its times says little about the code. Rows marked *reference* ship with hsilab.

# %%
hyca.times(page)

# %% [markdown]
# ## Real scenes
#
# The paper's form measures with Gaussian vectors and decodes into VCA's endmembers. hsilab's
# default takes singular vectors and measures within their span, as no coded aperture could.

# %%
hyca.real_scenes(page)

# %% [markdown]
# ## Sweeps

# %%
hyca.sweeps(page)
