# Gallardo, Paoletti, Haut, Fernandez-Beltran, Plaza and Plaza, "GPU parallel implementation of
# dual-depth sparse probabilistic latent semantic analysis for hyperspectral unmixing".
accuracy: # Table I, the GPU versions
  columns: [scene, label, sad, sad sd, rmse, rmse sd]
  rows:
    - [samson, pLSA, 0.1272, 0.0039, 0.1612, 0.0065]
    - [samson, DEpLSA, 0.0522, 0.0054, 0.0523, 0.0050]
    - [jasper, pLSA, 0.3299, 0.0115, 0.1985, 0.0103]
    - [jasper, DEpLSA, 0.1755, 0.0236, 0.1482, 0.0159]
    - [urban, pLSA, 0.3756, 0.0505, 0.1800, 0.0150]
    - [urban, DEpLSA, 0.1418, 0.0149, 0.1164, 0.0076]
    - [cuprite, pLSA, 0.4508, 0.0118, null, null]
    - [cuprite, DEpLSA, 0.2671, 0.0203, null, null]

timing: # Table II
  columns: [scene, label, platform, seconds]
  rows:
    - [samson, pLSA, serial, 160.43]
    - [samson, pLSA, GTX 1080, 4.7]
    - [samson, pLSA, Tesla P100, 2.94]
    - [jasper, pLSA, serial, 264.44]
    - [jasper, pLSA, GTX 1080, 8.15]
    - [jasper, pLSA, Tesla P100, 4.61]
    - [urban, pLSA, serial, 3167.61]
    - [urban, pLSA, GTX 1080, 88.96]
    - [urban, pLSA, Tesla P100, 39.76]
    - [cuprite, pLSA, serial, 5584.27]
    - [cuprite, pLSA, GTX 1080, 163.66]
    - [cuprite, pLSA, Tesla P100, 55.51]
    - [samson, DEpLSA, serial, 2440.85]
    - [samson, DEpLSA, GTX 1080, 61.23]
    - [samson, DEpLSA, Tesla P100, 21.89]
    - [jasper, DEpLSA, serial, 2377.21]
    - [jasper, DEpLSA, GTX 1080, 90.09]
    - [jasper, DEpLSA, Tesla P100, 31.17]
    - [urban, DEpLSA, serial, 41282.36]
    - [urban, DEpLSA, Tesla P100, 280.01]
    - [cuprite, DEpLSA, serial, 26990.26]
    - [cuprite, DEpLSA, Tesla P100, 198.68]

kernels: # Table III, pLSA on Samson, in seconds a step
  columns: [scene, platform, stage.expectation, stage.topics, stage.shares]
  rows:
    - [samson, GTX 1080, 26.91e-5, 11.36e-5, 12.25e-5]
    - [samson, Tesla P100, 24.02e-5, 5.22e-5, 4.13e-5]
