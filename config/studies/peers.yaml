title: Against the fastest peers

# Each job times hsilab and then the peer in one process, and compares their answers.
experiments:
  whole-cube:
    peer: true
    scenes: [indian-pines]
    algorithms:
      - rx
      - hysime
      - {name: pca, params: {n: 26}}
      - {name: osp, params: {n: 26}}
    backends: [numba]
    paper: {scenes: [indian-pines, wtc]}
  abundances:
    peer: true
    scenes: [indian-pines]
    params: {spectra: nfindr}
    algorithms: [nnls, fcls]
    sweep: {n: [4]}
    backends: [numba]
    paper: {scenes: [indian-pines, wtc], algorithms: [uls, nnls, fcls], sweep: {n: [4, 16]}}
  windows:
    peer: true
    scenes: []
    algorithms: [local_rx]
    backends: [numba]
    paper: {scenes: [hydice-panels]}
  topics:
    peer: true
    scenes: []
    algorithms:
      - {name: plsa, params: {n: 4, iterations: 60}}
      - {name: plsa, params: {n: 12, iterations: 60}}
      - {name: plsa, params: {n: 250, iterations: 20}}
    backends: [numba]
    paper: {scenes: [urban]}
  segmentation:
    peer: true
    scenes: [indian-pines]
    algorithms: [hseg]
    backends: [numba]
    paper: {scenes: [indian-pines, pines-420]}
