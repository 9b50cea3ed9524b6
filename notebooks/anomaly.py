# %% tags=["parameters"]
inputs = ""  # papermill fills this in

# %%
from hsilab.experiments.report import summaries
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.studies import anomaly

page = Page("anomaly", inputs)

# %% [markdown]
# # Anomaly detection
#
# Molero et al., *Efficient implementation of hyperspectral anomaly detection techniques on GPUs and
# multicore processors*. The paper's RX is uncentred, and its local window of 23 includes the pixel.

# %%
summaries.notices(page)

# %% [markdown]
# ## Time and energy
#
# Our times run from a host array to the host result, warm. The paper's hardware is a decade older,
# so a ratio to its times says little about the code. Rows marked *reference* ship with hsilab.
# Only `numpy` keeps the paper's two stages apart.

# %%
anomaly.power(page)
anomaly.times(page)
anomaly.relative_cost(page)

# %% [markdown]
# ## Detection
#
# The paper measures no accuracy. An extended target pollutes its own window, which the guard
# remedies in part. `detect` is the detector that hsilab recommends; `targets` is a generated scene.

# %%
anomaly.accuracy(page)
anomaly.maps_and_curves(page)

# %% [markdown]
# ## Window and guard

# %%
anomaly.windows(page)

# %% [markdown]
# ## Backends

# %%
anomaly.backends(page)
