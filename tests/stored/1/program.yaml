format: 1
task: connections
rules: oneshot
model: simulated
source: 6d0960bd5111a392
predictors:
  predict.predict:
    signature: rules, available_words, history_feedback, guess_index -> reasoning, guess
    instructions: Simulated proposed_instruction 2556553835.
    demos:
    - rules: |-
        Sixteen words form four groups of four. The words of a group share a theme: a category, a meaning or wordplay. Some words seem to fit several groups, but there is one solution.
        You have one reply. Give all four groups as your guess: four lines, each with four of the available words, separated by commas.
        Use every word exactly once. Any other guess is invalid, and finds no group.
      available_words: |-
        BLACK, BOWLINE, ENTER, ESCAPE, GOLD, GRANNY, HITCH, LOCK, REEF, SHEEPSHANK, SHIFT, SPELL, STINT, TAB, TOUR, WORD
      history_feedback: No guesses yet.
      guess_index: 1
      reasoning: Simulated reasoning 1612442848.
      guess: |-
        BOWLINE, REEF, GRANNY, SHEEPSHANK
        LOCK, WORD, GOLD, BLACK
        STINT, TOUR, SPELL, HITCH
        SHIFT, ESCAPE, TAB, ENTER
    - rules: |-
        Sixteen words form four groups of four. The words of a group share a theme: a category, a meaning or wordplay. Some words seem to fit several groups, but there is one solution.
        You have one reply. Give all four groups as your guess: four lines, each with four of the available words, separated by commas.
        Use every word exactly once. Any other guess is invalid, and finds no group.
      available_words: |-
        BACK, BREAST, BRUSH, DARK ROAST, DECAF, FLASH, GROUND, INSTANT, JIFFY, KEY, SECOND, SPONSOR, SUN, TRICE, VOTE FOR, WHOLE BEAN
      history_feedback: No guesses yet.
      guess_index: 1
      reasoning: Simulated reasoning 1936214294.
      guess: |-
        JIFFY, INSTANT, FLASH, TRICE
        SECOND, BACK, SPONSOR, VOTE FOR
        BREAST, KEY, SUN, BRUSH
        DECAF, GROUND, WHOLE BEAN, DARK ROAST
    - rules: |-
        Sixteen words form four groups of four. The words of a group share a theme: a category, a meaning or wordplay. Some words seem to fit several groups, but there is one solution.
        You have one reply. Give all four groups as your guess: four lines, each with four of the available words, separated by commas.
        Use every word exactly once. Any other guess is invalid, and finds no group.
      available_words: |-
        AMERIKA, BUDDY, CASTLE, CHUM, DEIGN, FINISH, FORK, JUDGMENT, MATE, METAMORPHOSIS, PAL, PIN, POLL, PROMOTE, TIE, TRIAL
      history_feedback: No guesses yet.
      guess_index: 1
      reasoning: Simulated reasoning 3161996527.
      guess: |-
        PROMOTE, CASTLE, FORK, PIN
        FINISH, TIE, POLL, DEIGN
        TRIAL, METAMORPHOSIS, AMERIKA, JUDGMENT
        PAL, CHUM, MATE, BUDDY
seen:
- 0993b66a6b5f452f
- 1944f89cd5c0d722
- 2b88df3c59205d79
- 55b69c2dc1588a91
- 6b8735538834fb1f
- 71648ee0529b099c
- 80f7efcba4f5f1ed
- 8635a6f3eedec09c
- 88860fe93f95cde9
- 91fb5a52353c5c89
- 9f8c902d688474a9
- a6cccb01836bcfde
- ac32704b0489341a
- bc3353687f81865a
- c6d6aa2f9904d80f
- ff5a9a31688e918e
