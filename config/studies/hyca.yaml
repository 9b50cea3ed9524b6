title: Compressive sensing (HYCA)
smoke_scenes: [tiny]

experiments:
  timing:
    timed: true
    scenes: [squares]
    algorithms: [&paper {name: hyca, label: HYCA, params: {spectra: vca, n: 5, sensing: gaussian}}]
  timing-large:
    timed: true
    scenes: []
    algorithms: [{name: hyca, label: HYCA, params: {n: 16, basis: vca, sensing: gaussian}}]
    paper: {scenes: [wtc], backends: [numba, cupy]}
  work-group:
    timed: true
    energy: false
    scenes: [squares]
    algorithms: [*paper]
    sweep: {work_group: [32, 256]}
    backends: [opencl]
    paper: {sweep: {work_group: [16, 32, 64, 128, 256]}}

  convergence:
    scenes: [squares]
    algorithms: [&known {name: hyca, label: HYCA, params: {spectra: truth, sensing: gaussian}}]
    sweep: {iterations: [10, 40, 100, 175], solver: [fast, fft]}
    backends: [auto]
    paper: {seeds: [0, 1, 2]}
  known-spectra:
    scenes: [squares]
    algorithms: [*known]
    sweep: {q: [3, 5]}
    backends: [auto]
    paper: {seeds: &five [0, 1, 2, 3, 4]}
  noise:
    scenes: [squares]
    algorithms: [*known, {name: hyca, label: within the basis, params: {spectra: truth}}]
    sweep: {scene.snr: [20, 30, 50]}
    backends: [auto]
    paper: {seeds: *five}
  smoothing:
    scenes: [squares]
    params: {scene.snr: 30}
    algorithms: [*known]
    sweep: {smoothing: [0.1, 0.3, 1, 3, 10]}
    backends: [auto]
  window:
    scenes: [squares]
    params: {q: 3}
    algorithms: [*known]
    sweep: {window: [1, 2, 4, 8]}
    backends: [auto]

  accuracy:
    scenes: [samson, jasper, mixtures]
    algorithms:
      - {name: hyca, label: the paper's form, params: {basis: vca, sensing: gaussian}}
      - {name: hyca, label: singular vectors, params: {sensing: gaussian}}
      - {name: hyca, label: default}
    sweep: {q: [5, 12]}
    backends: [auto]
    open_to: [scenes, algorithms]
    paper:
      scenes: [samson, jasper, cuprite, cuprite-crop, indian-pines]
      sweep: {q: [3, 5, 12]}

  codecs-detect:
    scenes: [abu-airport-4]
    algorithms: &codecs
      - {name: round_trip, label: uncompressed, params: {codec: none}}
      - {name: round_trip, label: compress by default, params: {codec: hsilab}}
      - {name: round_trip, label: compress to a PSNR, params: {codec: hsilab, level: 45}}
      - {name: round_trip, label: compress to a PSNR, params: {codec: hsilab, level: 55}}
      - {name: round_trip, label: compress to a PSNR, params: {codec: hsilab, level: 65}}
      - {name: round_trip, label: HYCA, params: {codec: hyca, level: 4}}
      - {name: round_trip, label: HYCA, params: {codec: hyca, level: 8}}
      - {name: round_trip, label: HYCA, params: {codec: hyca, level: 20}}
      - {name: round_trip, label: JPEG 2000, params: {codec: jpeg2000, level: 20}}
      - {name: round_trip, label: JPEG 2000, params: {codec: jpeg2000, level: 150}}
      - {name: round_trip, label: PCA and JPEG 2000, params: {codec: pca-jpeg2000, level: 25}}
      - {name: round_trip, label: PCA and JPEG 2000, params: {codec: pca-jpeg2000, level: 150}}
      - {name: round_trip, label: PCA and JPEG 2000, params: {codec: pca-jpeg2000, level: 700}}
    backends: [numba]
    smoke: {scenes: []}
    paper:
      scenes: [hydice-urban, abu-airport-1, abu-airport-4, abu-beach-2, abu-urban-1, abu-urban-3]
  codecs-unmix:
    scenes: [samson]
    params: {then: unmix, n: truth}
    algorithms: *codecs
    backends: [numba]
    smoke: {scenes: []}
    paper: {scenes: [samson, jasper, moffett], seeds: *five}
