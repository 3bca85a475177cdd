"""The dictionary at the prompt: magics, and words taken from and given to a live session.

A put goes through these steps, and is refused at the first doubt:

    session, cells, scope          the statements that ran, and which of them may have made a name
    definitions, classes, values   the one that did, checked against the live object, or else the value written out
    history, drift                 whether it would make the same now, by the effects analysis
    capture                        the same for all that the word needs
    secrets, sharing, settings     what must not be stored, and what would be lost
    storing                        one revision
"""
