# Operators that Apple's compiler is reported to spell so that they fail in fp16. See docs/models.md.
# An entry applies to a layer by the model's name for its operator, or by a pattern of the graph, `unless` it has a safe
# form. The layer fails where its true result is `above` or `below` a number.
spellings:
  softplus:
    pattern: softplus(x) or mish(x)
    spelled: log(1 + exp(x))
    above: 10.4
    gives: "0"
    advice: write softplus as relu(x) + log(1 + exp(-abs(x)))
    evidence: documented
    source: apple/coremltools issue 2687 and pull request 2725; sbryngelson/ANEForge issue 113

  log-sum-exp:
    operators: [ReduceLogSumExp, reduce_log_sum_exp]
    pattern: log(reduce_sum(exp(x))) or log(1 + exp(x))
    unless: log(reduce_sum(exp(x - reduce_max(x)))) or log(1 + exp(abs(x) * factor))
    spelled: log(sum(exp(x)))
    above: 11.09  # The logarithm of 65504. Over 32 equal channels, x is then 7.63.
    gives: "0"
    advice: subtract the largest value first, and add it back after the logarithm
    evidence: documented
    source: apple/coremltools issue 2690

  log-softmax:
    operators: [LogSoftmax]
    pattern: log(softmax(x)) or log(softmax(x) + epsilon)
    spelled: log(softmax(x))
    below: -17.33  # The logarithm of 2^-25, which fp16 rounds to 0. The report has it fail from -9.7 down.
    gives: minus infinity
    advice: write it as z - log(sum(exp(z))), with z = x - max(x)
    evidence: documented
    source: apple/coremltools issues 2727 and 2728

  slice:
    pattern: slice(x)
    when: offset along the width
    spelled: a copy that takes a sixteenth of fp16's range
    above: 4094
    below: -4094
    gives: infinity
    advice: transpose so that the slice is along another axis, or scale the values down before it
    evidence: documented
    source: sbryngelson/ANEForge issue 164, on the M1 and the M2
