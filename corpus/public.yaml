# Real programs that others have published. `anefw corpus fetch` downloads them; they are not part of anefw.
# Each is the output of Apple's compiler for the M1. The licence is that of the repository that holds it.
samples:
- file: programs/atan2_29c5a3.hwx
  url: https://raw.githubusercontent.com/allbilly/ane/f581b0b83efe60caf5b91b52b6b63e73bbf0b5a6/hwx/atan2.hwx
  sha256: 1c2dfb011ce7be71092b8253b1aa1526d25341c2ca23ab553d49964ba0706d23
  licence: none stated
- file: programs/atan2_macos14_180f85.ane
  url: https://raw.githubusercontent.com/allbilly/ane/152b25d8f2bc1e91d2dcd46dca1e79da059d1d5d/hwx/atan2_macos14.ane
  sha256: c7bf1172cfa5a1b9a92ff40f11ede18c6a760c37cbf69a4adc5e82d008e4bab4
  licence: none stated
- file: programs/concat_0f9889.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/9c6e5075185578678add89df3a239ba9abc419a1/extra/accel/ane/ops/concat.hwx
  sha256: 745f5ad913ff52c96bee35246ae604ec8b5f050cf45e148672bd046329bb0b6a
  licence: MIT
- file: programs/concat_cf772a.ane
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/concat.ane
  sha256: c873c44bc7ba5c24ca8d746a8c8a7d16cc50b761df88e401e38f2755d27b6a87
  licence: none stated
- file: programs/concat_nz_0953e0.hwx
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/tinygrad/concat_nz.hwx
  sha256: dd9062a9c49e5ddcaed62f11ab304c3c761e992b72a5ca4cede8e2d855b2684f
  licence: none stated
- file: programs/conv_034165.ane
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/conv.ane
  sha256: 559ee823d48528a1ffe7ebb8d43198767eb16c71ab564d24e2d4ac5ddf204df3
  licence: none stated
- file: programs/conv_8a6bd4.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/ff52f832dc062caf90bb11513d9881593a61c904/ane/ops/conv.hwx
  sha256: f84a3775ab8a6a927d22d36f7f71d910d1038b19add9a5dda16787e51bb4abe9
  licence: MIT
- file: programs/conv_ea5905.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/9c6e5075185578678add89df3a239ba9abc419a1/extra/accel/ane/ops/conv.hwx
  sha256: 6278589577111b84077e4c41041312b9c3add088a2e5c00c6ef755bc26136d8a
  licence: MIT
- file: programs/gemm_67edbc.ane
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/gemm.ane
  sha256: 24ba5cfdb02ef23227a47482d3a137439aa731f6d64a489d4e9afc8aa4019473
  licence: none stated
- file: programs/gemm_bc27a2.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/9c6e5075185578678add89df3a239ba9abc419a1/extra/accel/ane/ops/gemm.hwx
  sha256: a84bc04d56496276afcb525aa1c804ee19c64c9890bc56f406c985519bfaa61b
  licence: MIT
- file: programs/gemm_ef7e5c.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/73ae6d78211e79c8e84c1e8f5ca1cdadd444734c/ane/ops/gemm.hwx
  sha256: e361d5160ec90a52d53fc822cac8222946a9894f4e4fd89223fed5e7e0b5ca59
  licence: MIT
- file: programs/gemm_nz_0ace20.hwx
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/tinygrad/gemm_nz.hwx
  sha256: 91a51ba0f1ed5f0b1c20681f15b88f75d305c99efb9380f86ec2de64e488f568
  licence: none stated
- file: programs/gemm_nz_b91f44.ane
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/gemm_nz.ane
  sha256: 216cc29e3f4f03f7afc9105b87152caa332e489f3159813d6cd76343460391b5
  licence: none stated
- file: programs/model_32a7ae.hwx.golden
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/e2184c20ad8fc50f03229aeb1c5b5933f51b1f02/ane/2_compile/model.hwx.golden
  sha256: 1c852411ba77ec86b9d0ce0b5296c4a0ef75577e6ad574ac6c4bc5da4baece00
  licence: MIT
- file: programs/model_4e6bd6.hwx.signed
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/a42df9a4a0b97038f1a6e2e1ad9e3cc910af88d0/ane/compiled/model.hwx.signed
  sha256: 0c202a03f2816b9f64890b6a1d999100bab7428413f20c93c15fd152e039ef3e
  licence: MIT
- file: programs/model_50e38b.hwx.golden
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/1dcaecacc476ca6369b427961c578dddf2eb9f35/ane/2_compile/model.hwx.golden
  sha256: 1ad93cfd08e644d0e4f1b9f11666e5c4985d68cdebf2317da5a89faefa4557b2
  licence: MIT
- file: programs/model_a19950.hwx.golden
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/9c6e5075185578678add89df3a239ba9abc419a1/extra/accel/ane/2_compile/model.hwx.golden
  sha256: c2acfb20870f97fe4d87a15c1e2cd741696e7b9df761bb8d1cff20664ddee8bd
  licence: MIT
- file: programs/model_ee9d5b.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/73536a753947f3112e424418d50579bcb058eb77/ane/compiled/model.hwx
  sha256: cd73293dee4310ddd34b4654bb2ebeb9f9ee41d3f1897ce8663c12b294ac1457
  licence: MIT
- file: programs/mul_1e6ec8.ane
  url: https://raw.githubusercontent.com/allbilly/ane/09013540a6a458219d6565d3a8feb6ce5248c7d2/hwx/mul.ane
  sha256: e34ee2b397bf808f70f3098cb7e46e41b1dc7c4b3b4fb2b40480278959161673
  licence: none stated
- file: programs/mul_44aedf.hwx
  url: https://raw.githubusercontent.com/allbilly/ane/09013540a6a458219d6565d3a8feb6ce5248c7d2/hwx/mul.hwx
  sha256: 3509ce7e5dc841d8f69d9eb5fce8ad79eb51705518d800ad9bdf6f98cc7553e3
  licence: none stated
- file: programs/mul_macos14_bd70e2.ane
  url: https://raw.githubusercontent.com/allbilly/ane/e9c0bc8b91ea767cc7db5a2812b51296897a0a98/hwx/mul_macos14.ane
  sha256: efb664c4bb7247cb6b47bf3d2ac3666f625948d1f769daa772a62f87edd5ed0a
  licence: none stated
- file: programs/mul_macos14_d59af9.hwx
  url: https://raw.githubusercontent.com/allbilly/ane/e9c0bc8b91ea767cc7db5a2812b51296897a0a98/hwx/mul_macos14.hwx
  sha256: 3e3aa5047a53372b9afac3fd796d67b2fe5251bd6bb7a5c2568925d68f0b66d5
  licence: none stated
- file: programs/mul_macos26_m1_01fdf4.hwx
  url: https://raw.githubusercontent.com/allbilly/ane/c9b8965e9b412158ff4d8727faca1e6d8173abac/hwx/mul_macos26_m1.hwx
  sha256: efd68eff8b95461a8f550e2be29995bc9b458e91fdbfb2502b726ba2d976dabc
  licence: none stated
- file: programs/mul_macos26_m4_01abfb.ane
  url: https://raw.githubusercontent.com/allbilly/ane/e9c0bc8b91ea767cc7db5a2812b51296897a0a98/hwx/mul_macos26_m4.ane
  sha256: 0fd5c3fa0b9e568489e1ea4a42544c2b92db5859303864169eaf91ff5d902062
  licence: none stated
- file: programs/relu_cc4a29.ane
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/relu.ane
  sha256: d4bff03e805ac7292c4cb608fdc339a133b527066d0a5f5f837179282020950b
  licence: none stated
- file: programs/relu_d66a66.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/da873cd55612216f1d58782edd36271d20c3ae3d/ane/ops/relu.hwx
  sha256: 816858e88ff02e85fe473f0e76f191a547d61551731045d2d9a2c5596911e11e
  licence: MIT
- file: programs/relu_dc54cc.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/9c6e5075185578678add89df3a239ba9abc419a1/extra/accel/ane/ops/relu.hwx
  sha256: e93256fe203fe02bb969221a7273d15e66c2c265b50d9821fa561dc82bab19bf
  licence: MIT
- file: programs/sigmoid_21b71b.ane
  url: https://raw.githubusercontent.com/allbilly/ane/8e3badbc52d87d2340407d2e90af2eddc53c4490/hwx/sigmoid.ane
  sha256: ad31385c3ee6cb9d7a71335dfcbe2b483db1f0046f751931e410126d32fc8580
  licence: none stated
- file: programs/sigmoid_7cc793.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/9c6e5075185578678add89df3a239ba9abc419a1/extra/accel/ane/ops/sigmoid.hwx
  sha256: 03ca267eff4c763f32baeeb7d7aa651ef88ee334b3c42a08438acbf22911b789
  licence: MIT
- file: programs/sum_1b1855.hwx
  url: https://raw.githubusercontent.com/tinygrad/tinygrad/9c6e5075185578678add89df3a239ba9abc419a1/extra/accel/ane/ops/sum.hwx
  sha256: 7def5f8246c9a3bf319ac8b356eee19c6636802584d6ea06a2e5dde515d693cb
  licence: MIT
- file: programs/sum_32d1ab.ane
  url: https://raw.githubusercontent.com/allbilly/ane/38eae0dfc4ebc3672687d8bee08068fc42bd84f3/hwx/tinygrad/sum.ane
  sha256: 012e092cf4701754364e6ad7e5853841107d05bf8db2702db8365e14c4c5af8f
  licence: none stated
