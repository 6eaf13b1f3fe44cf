# The speeds and sizes that the cost model takes for each chip. See docs/performance.md.
# Times are those of a whole call as its caller sees it. A chip that is not here gets no estimate of time.
sources:
  guide_9: sbryngelson/ane-guide at 9eb1afe, chapter 9
  guide_12: sbryngelson/ane-guide at 9eb1afe, chapter 12
  guide_18: sbryngelson/ane-guide at 9eb1afe, chapter 18
  guide_21: sbryngelson/ane-guide at 9eb1afe, chapter 21
  maderix_post: maderix.substack.com/p/inside-the-m4-apple-neural-engine-615, as the published timings quote it
  maderix_readme: maderix/ANE, README.md, as the published timings quote it
  fit: anefw perf fit, on 20 timings of the M4 from maderix and sbryngelson/ANEForge
  m2_linux: fitted to the four fp16 timings of an M2 Max in aurora-silicon/mil-hwx-compiler, receipts
  m2_resnet: ResNet-18 on an M2, in sbryngelson/ANEForge, bench/results
  m1_linux: >-
    fitted to rows 1, 3, 5, 7 and 9 of aurora-silicon/mil-hwx-compiler, receipts/2026-10-18-h13-matmul-m64-series,
    and for the M1 also to the two fp16 timings of receipts/2026-10-24-weight-formats-apple-compiler-h13-h14
  m1_pro_linux: aurora-silicon/mil-hwx-compiler at 073ed0b054, docs/ane/linked-programs.md
  like_m1: analogy with the M1, which has the same engine
  probes: Apple's compiler output for the generation

chips:
  M1:
    generation: h13
    ids: [t8103]
    system: macos
    overlap: full
    from_spec: [cores, row_bytes]
    launch_us: {value: 230, evidence: documented, source: guide_9}
    peak_tflops: {value: 4.8, evidence: documented, source: guide_9, doc: A large matmul. The slope of a chain is 12}
    bandwidth_gb_s: {value: 9, evidence: documented, source: guide_18}
    weight_bandwidth_gb_s: {value: 51, evidence: documented, source: guide_9}
    on_chip_mib: {value: 2, evidence: documented, source: guide_21}
    linux:
      launch_us: {value: 7.8, evidence: inferred, source: m1_linux, doc: A call's time less the time that the engine is busy}
      task_us: {value: 4.7, evidence: inferred, source: m1_linux}
      bandwidth_gb_s: {value: 12.6, evidence: inferred, source: m1_linux}
      weight_bandwidth_gb_s: {value: 45, evidence: inferred, source: m1_linux}
  M1 Pro:
    generation: h13
    ids: [t6000]
    from_spec: [cores, row_bytes]
    linux:
      launch_us: {value: 25, evidence: documented, source: m1_pro_linux}
      task_us: {value: 4, evidence: inferred, source: m1_pro_linux, doc: "A further task of 64 channels at 8x8 takes 7, of which its traffic is 3"}
      peak_tflops: {value: 4.8, evidence: inferred, source: like_m1}
      bandwidth_gb_s: {value: 23, evidence: documented, source: m1_pro_linux, doc: The middle of 19 to 27}
  M1 Max:
    generation: h13
    ids: [t6001]
    from_spec: [cores, row_bytes]
    linux:
      launch_us: {value: 12.8, evidence: inferred, source: m1_linux, doc: A call's time less the time that the engine is busy}
      task_us: {value: 18.6, evidence: inferred, source: m1_linux}
      peak_tflops: {value: 4.8, evidence: inferred, source: like_m1}
      bandwidth_gb_s: {value: 20, evidence: inferred, source: m1_linux}
      weight_bandwidth_gb_s: {value: 16, evidence: inferred, source: m1_linux}
  M2 Max:
    generation: h14
    ids: [t6021]
    system: linux
    overlap: full
    from_spec: [cores, row_bytes]
    launch_us: {value: 360, evidence: inferred, source: m2_linux}
    peak_tflops: {value: 5.8, evidence: inferred, source: m2_resnet, doc: "A lower bound: no timing is bound by compute"}
    bandwidth_gb_s: {value: 24, evidence: inferred, source: m2_linux, doc: Taken to be that of the weights}
    weight_bandwidth_gb_s: {value: 24, evidence: inferred, source: m2_linux}
  M4:
    generation: h16
    ids: [t8132]
    system: macos
    overlap: none
    from_spec: [cores, row_bytes]
    launch_us: {value: 95, evidence: documented, source: maderix_post}
    peak_tflops: {value: 18.6, evidence: documented, source: maderix_readme, doc: A chain of 128 convolutions}
    bandwidth_gb_s: {value: 7.8, evidence: inferred, source: fit, doc: Timed from Python}
    weight_bandwidth_gb_s: {value: 54, evidence: inferred, source: fit, doc: The timings only show that it is over 16}
    disputed_cliff_mib: {value: 32, evidence: documented, source: maderix_post, doc: Others see no drop there}
  M5:
    generation: h17
    ids: [t8142]
    system: macos
    overlap: full
    from_spec: [cores, row_bytes]
    launch_us: {value: 110, evidence: documented, source: guide_18}
    peak_tflops: {value: 8.9, evidence: documented, source: guide_18}
    bandwidth_gb_s: {value: 57, evidence: documented, source: guide_18}
    weight_bandwidth_gb_s: {value: 145, evidence: documented, source: guide_12}
    on_chip_mib: {value: 4.5, evidence: documented, source: guide_12, doc: 4.72 MB}
