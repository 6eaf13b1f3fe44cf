def repaired(ranked, knowns, checker):
    return ranked[0]
