# Hossam, Ebied, Abdel-Aziz and Tolba, "Parallel RHSEG for hyperspectral image analysis using GPUs".
timing: # Table 1, and the times in its text
  columns: [scene, platform, seconds, speed-up]
  rows:
    - [pines-128, GeForce 8800 GT, null, 1.3]
    - [pines-256, GeForce 8800 GT, null, 1.65]
    - [pines-420, GeForce 8800 GT, 36465, 1.58]
    - [pines-420, Core 2, 57750, 1]
