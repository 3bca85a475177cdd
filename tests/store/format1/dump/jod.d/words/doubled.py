def doubled(n):
    return 2 * total(n)
