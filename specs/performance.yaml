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
  probes: Apple's compiler output for the generation

chips:
  M1:
    generation: h13
    ids: [t8103]
    overlap: full
    from_spec: [cores, row_bytes]
    launch_us: {value: 230, evidence: documented, source: guide_9}
    peak_tflops: {value: 4.8, evidence: documented, source: guide_9, doc: A large matmul. The slope of a chain is 12}
    bandwidth_gb_s: {value: 9, evidence: documented, source: guide_18}
    weight_bandwidth_gb_s: {value: 51, evidence: documented, source: guide_9}
    on_chip_mib: {value: 2, evidence: documented, source: guide_21}
  M2 Max:
    generation: h14
    ids: [t6021]
    overlap: full
    from_spec: [cores, row_bytes]
    launch_us: {value: 360, evidence: inferred, source: m2_linux, doc: Under Linux}
    peak_tflops: {value: 5.8, evidence: inferred, source: m2_resnet, doc: "A lower bound: no timing is bound by compute"}
    bandwidth_gb_s: {value: 24, evidence: inferred, source: m2_linux, doc: Taken to be that of the weights}
    weight_bandwidth_gb_s: {value: 24, evidence: inferred, source: m2_linux}
  M4:
    generation: h16
    ids: [t8132]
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
    overlap: full
    from_spec: [cores, row_bytes]
    launch_us: {value: 110, evidence: documented, source: guide_18}
    peak_tflops: {value: 8.9, evidence: documented, source: guide_18}
    bandwidth_gb_s: {value: 57, evidence: documented, source: guide_18}
    weight_bandwidth_gb_s: {value: 145, evidence: documented, source: guide_12}
    on_chip_mib: {value: 4.5, evidence: documented, source: guide_12, doc: 4.72 MB}
