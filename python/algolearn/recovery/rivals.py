def telling_rivals(found):
    return []
