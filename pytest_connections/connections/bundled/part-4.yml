# Original puzzles, model-written.
puzzles:
  - id: 151
    groups:
      - name: "Workshop hand tools"
        color: yellow
        words: [HAMMER, CHISEL, WRENCH, PLIERS]
      - name: "Cheat out of money"
        color: green
        words: [FLEECE, CON, STIFF, BILK]
      - name: "Olympic field events"
        color: blue
        words: [DISCUS, JAVELIN, SHOT PUT, HIGH JUMP]
      - name: "___SAW"
        color: purple
        words: [JIG, HACK, SEE, CHAIN]
  - id: 152
    groups:
      - name: "Pay for work"
        color: yellow
        words: [SALARY, WAGES, STIPEND, EARNINGS]
      - name: "Make a rough estimate"
        color: green
        words: [GAUGE, RECKON, FIGURE, BALLPARK]
      - name: "People at a trial"
        color: blue
        words: [JUDGE, BAILIFF, WITNESS, JUROR]
      - name: "___ SKATING"
        color: purple
        words: [SPEED, ROLLER, ICE, INLINE]
  - id: 153
    groups:
      - name: "Hardly any time at all"
        color: yellow
        words: [JIFFY, INSTANT, FLASH, TRICE]
      - name: "Get behind a motion"
        color: green
        words: [SECOND, BACK, SPONSOR, VOTE FOR]
      - name: "Labels in the coffee aisle"
        color: blue
        words: [DECAF, GROUND, WHOLE BEAN, DARK ROAST]
      - name: "___STROKE"
        color: purple
        words: [BREAST, KEY, SUN, BRUSH]
  - id: 154
    groups:
      - name: "Box-office failure"
        color: yellow
        words: [FLOP, DUD, TURKEY, CLUNKER]
      - name: "Heard at a bowling alley"
        color: green
        words: [SPARE, SPLIT, GUTTER, FRAME]
      - name: "Whistled by a basketball referee"
        color: blue
        words: [TRAVELING, GOALTENDING, CHARGE, CARRY]
      - name: "Hiding WIN"
        color: purple
        words: [TWINKLE, SWINDLE, GROWING, DARWIN]
  - id: 155
    groups:
      - name: "Found on a bicycle"
        color: yellow
        words: [PEDAL, SPOKE, SADDLE, CHAIN]
      - name: "Weigh down"
        color: green
        words: [BURDEN, LOAD, TAX, ENCUMBER]
      - name: "Old units of length"
        color: blue
        words: [FURLONG, ROD, LEAGUE, CUBIT]
      - name: "Homophones of words for money"
        color: purple
        words: [CACHE, SCENT, DOE, LUTE]
  - id: 156
    groups:
      - name: "Keys on a computer keyboard"
        color: yellow
        words: [SHIFT, ESCAPE, TAB, ENTER]
      - name: "Period of service"
        color: green
        words: [STINT, TOUR, SPELL, HITCH]
      - name: "Kinds of knot"
        color: blue
        words: [BOWLINE, REEF, GRANNY, SHEEPSHANK]
      - name: "___SMITH"
        color: purple
        words: [LOCK, WORD, GOLD, BLACK]
  - id: 157
    groups:
      - name: "Parts of a staircase"
        color: yellow
        words: [TREAD, RISER, BANISTER, LANDING]
      - name: "Places at an airport"
        color: green
        words: [GATE, RUNWAY, APRON, HANGAR]
      - name: "Parts of a theater stage"
        color: blue
        words: [WINGS, FLIES, PROSCENIUM, TRAPDOOR]
      - name: "WATER___"
        color: purple
        words: [MELON, MARK, SHED, PROOF]
  - id: 158
    groups:
      - name: "A whole lot"
        color: yellow
        words: [RAFT, TON, SLEW, OODLES]
      - name: "Seen in a pool hall"
        color: green
        words: [CHALK, RACK, FELT, BRIDGE]
      - name: "Data structures"
        color: blue
        words: [STACK, QUEUE, TREE, GRAPH]
      - name: "Said aloud, a single letter"
        color: purple
        words: [SEA, WHY, EWE, JAY]
  - id: 159
    groups:
      - name: "Kinds of boat"
        color: yellow
        words: [CANOE, FERRY, KAYAK, JUNK]
      - name: "Worthless stuff"
        color: green
        words: [TRASH, DROSS, RUBBISH, DRECK]
      - name: "NASA missions to Mars"
        color: blue
        words: [ODYSSEY, VIKING, MARINER, PHOENIX]
      - name: "Five-letter palindromes"
        color: purple
        words: [LEVEL, RADAR, ROTOR, TENET]
  - id: 160
    groups:
      - name: "Beat by a mile"
        color: yellow
        words: [ROUT, THRASH, TROUNCE, CREAM]
      - name: "Heavy metal subgenres"
        color: green
        words: [DOOM, DEATH, GLAM, SPEED]
      - name: "First-person shooters"
        color: blue
        words: [QUAKE, HALO, HALF-LIFE, FAR CRY]
      - name: "Fish missing their first letter"
        color: purple
        words: [HARK, ERRING, MELT, KATE]
  - id: 161
    groups:
      - name: "Storage spaces in a house"
        color: yellow
        words: [ATTIC, CELLAR, PANTRY, CLOSET]
      - name: "Leave speechless"
        color: green
        words: [STUN, STAGGER, AMAZE, DAZZLE]
      - name: "Gymnastics events"
        color: blue
        words: [VAULT, BEAM, RINGS, FLOOR]
      - name: "SUN___"
        color: purple
        words: [DIAL, FLOWER, BURN, SCREEN]
  - id: 162
    groups:
      - name: "Matter before a court"
        color: yellow
        words: [SUIT, ACTION, CASE, PROCEEDING]
      - name: "Look good on"
        color: green
        words: [FIT, BECOME, FLATTER, COMPLEMENT]
      - name: "A film director's calls"
        color: blue
        words: [CUT, PLACES, ROLL, PRINT]
      - name: "SPACE ___"
        color: purple
        words: [STATION, BAR, WALK, CADET]
  - id: 163
    groups:
      - name: "Scores on a golf hole"
        color: yellow
        words: [BIRDIE, EAGLE, BOGEY, PAR]
      - name: "Something hard to bear"
        color: green
        words: [ALBATROSS, MILLSTONE, ONUS, CROSS]
      - name: "Thrown by a boxer"
        color: blue
        words: [JAB, HOOK, UPPERCUT, HAYMAKER]
      - name: "___WORD"
        color: purple
        words: [PASS, BUZZ, FORE, SWEAR]
  - id: 164
    groups:
      - name: "Currencies of Asia"
        color: yellow
        words: [YEN, BAHT, RUPEE, RINGGIT]
      - name: "Nagging desire"
        color: green
        words: [ITCH, HANKERING, URGE, CRAVING]
      - name: "Authors of dystopian novels"
        color: blue
        words: [ORWELL, HUXLEY, ATWOOD, RAND]
      - name: "A currency followed by more letters"
        color: purple
        words: [WONTON, FRANCHISE, EUROPA, REALM]
  - id: 165
    groups:
      - name: "Dismiss from a job"
        color: yellow
        words: [FIRE, SACK, AXE, CAN]
      - name: "Defensive plays in American football"
        color: green
        words: [TACKLE, BLITZ, INTERCEPTION, STRIP]
      - name: "Chess formats, by time allowed"
        color: blue
        words: [BULLET, RAPID, CLASSICAL, CORRESPONDENCE]
      - name: "___ TRAIN"
        color: purple
        words: [GRAVY, WAGON, SOUL, FREIGHT]
  - id: 166
    groups:
      - name: "Small hardware sold by the box"
        color: yellow
        words: [BOLT, RIVET, WASHER, BRAD]
      - name: "Hold the attention of"
        color: green
        words: [GRIP, ENGROSS, ABSORB, ENTHRALL]
      - name: "Olympic men's 100 m champions"
        color: blue
        words: [LEWIS, OWENS, GATLIN, LYLES]
      - name: "Anagrams of a carpenter's tools"
        color: purple
        words: [LIFE, WAS, LAW, PANEL]
  - id: 167
    groups:
      - name: "Quick on one's feet"
        color: yellow
        words: [FLEET, SWIFT, NIMBLE, SPEEDY]
      - name: "Languages for coders"
        color: green
        words: [PYTHON, RUBY, RUST, JAVA]
      - name: "Indonesian islands"
        color: blue
        words: [BALI, SUMATRA, LOMBOK, FLORES]
      - name: "___ STREET"
        color: purple
        words: [WALL, SESAME, EASY, DOWNING]
  - id: 168
    groups:
      - name: "Parts of a castle"
        color: yellow
        words: [MOAT, TURRET, KEEP, DRAWBRIDGE]
      - name: "Abide by"
        color: green
        words: [OBEY, FOLLOW, HONOR, HEED]
      - name: "Social media buttons"
        color: blue
        words: [LIKE, SHARE, BLOCK, MUTE]
      - name: "Sports with the first letter changed"
        color: purple
        words: [WOLF, SOLO, JOCKEY, DENNIS]
  - id: 169
    groups:
      - name: "Tennis shots"
        color: yellow
        words: [LOB, VOLLEY, SLICE, SMASH]
      - name: "Runaway success"
        color: green
        words: [BESTSELLER, TRIUMPH, SENSATION, BLOCKBUSTER]
      - name: "Motorcycle makers"
        color: blue
        words: [DUCATI, INDIAN, NORTON, YAMAHA]
      - name: "Ending in a unit of tennis scoring"
        color: purple
        words: [ENDGAME, CORSET, MISMATCH, DISAPPOINT]
  - id: 170
    groups:
      - name: "An agent's portion"
        color: yellow
        words: [CUT, SHARE, PERCENTAGE, COMMISSION]
      - name: "Edit menu commands"
        color: green
        words: [COPY, PASTE, UNDO, FIND]
      - name: "Parts of a news story"
        color: blue
        words: [BYLINE, HEADLINE, DATELINE, LEDE]
      - name: "TOOTH___"
        color: purple
        words: [PICK, ACHE, LESS, BRUSH]
  - id: 171
    groups:
      - name: "Kinds of truck"
        color: yellow
        words: [PICKUP, SEMI, TANKER, FLATBED]
      - name: "Stages of a competition"
        color: green
        words: [FINAL, HEAT, QUALIFIER, PLAYOFF]
      - name: "Parts of an electric guitar"
        color: blue
        words: [FRET, NUT, WHAMMY BAR, HEADSTOCK]
      - name: "A tool hidden in the middle"
        color: purple
        words: [TRAWLER, ADVISER, DEFILED, RELAXED]
  - id: 172
    groups:
      - name: "Zero, informally"
        color: yellow
        words: [SQUAT, BUPKIS, GOOSE EGG, ZILCH]
      - name: "Exercises done with dumbbells"
        color: green
        words: [LUNGE, DEADLIFT, CURL, SHRUG]
      - name: "Fencing vocabulary"
        color: blue
        words: [PARRY, RIPOSTE, FOIL, PISTE]
      - name: "Numbers with the first letter changed"
        color: purple
        words: [HERO, NIFTY, NIGHT, POUR]
  - id: 173
    groups:
      - name: "Thwart, as a plan"
        color: yellow
        words: [FOIL, STYMIE, BALK, SCOTCH]
      - name: "Ways for workers to protest"
        color: green
        words: [PICKET, STRIKE, SIT-IN, SLOWDOWN]
      - name: "In a pitcher's statistics"
        color: blue
        words: [WILD PITCH, SAVE, EARNED RUN, SHUTOUT]
      - name: "___ TAPE"
        color: purple
        words: [DUCT, RED, TICKER, MASKING]
  - id: 174
    groups:
      - name: "Corners of a Monopoly board"
        color: yellow
        words: [GO, JAIL, FREE PARKING, GO TO JAIL]
      - name: "An attempt, informally"
        color: green
        words: [SHOT, STAB, CRACK, WHIRL]
      - name: "Centuries-old board games"
        color: blue
        words: [SENET, MANCALA, PACHISI, BACKGAMMON]
      - name: "___WIND"
        color: purple
        words: [TAIL, WOOD, HEAD, DOWN]
  - id: 175
    groups:
      - name: "Out of money"
        color: yellow
        words: [BROKE, BUST, SKINT, PENNILESS]
      - name: "A sculptor's works"
        color: green
        words: [STATUE, RELIEF, MOBILE, FIGURINE]
      - name: "Cities in Alabama"
        color: blue
        words: [SELMA, BIRMINGHAM, MONTGOMERY, AUBURN]
      - name: "Anagrams of money words"
        color: purple
        words: [ICON, TERN, SALON, COTS]
  - id: 176
    groups:
      - name: "Long stretch of history"
        color: yellow
        words: [AGE, EON, ERA, EPOCH]
      - name: "Played with a deck of cards"
        color: green
        words: [RUMMY, WAR, HEARTS, EUCHRE]
      - name: "Batting statistics"
        color: blue
        words: [RBI, OPS, OBP, AVG]
      - name: "Units of time with one letter changed"
        color: purple
        words: [MOUTH, DECODE, LEEK, PEAR]
  - id: 177
    groups:
      - name: "Take care of, as a bill"
        color: yellow
        words: [PAY, SETTLE, COVER, FOOT]
      - name: "Terms in poetry"
        color: green
        words: [METER, STANZA, COUPLET, RHYME]
      - name: "Associated with New York taxis"
        color: blue
        words: [FARE, MEDALLION, DISPATCHER, PARTITION]
      - name: "Means of transport spelled backward"
        color: purple
        words: [MART, SUB, GUT, YARD]
  - id: 178
    groups:
      - name: "Parts of a roof"
        color: yellow
        words: [EAVE, GABLE, RAFTER, SHINGLE]
      - name: "Aircraft makers"
        color: green
        words: [BOEING, CESSNA, PIPER, DE HAVILLAND]
      - name: "In the cast of Gone with the Wind"
        color: blue
        words: [LEIGH, RUTHERFORD, MCDANIEL, MCQUEEN]
      - name: "SAND___"
        color: purple
        words: [CASTLE, PAPER, BAG, STORM]
  - id: 179
    groups:
      - name: "Kinds of malware"
        color: yellow
        words: [VIRUS, WORM, TROJAN, SPYWARE]
      - name: "An angler's gear"
        color: green
        words: [ROD, REEL, LURE, SINKER]
      - name: "Thrown from the mound"
        color: blue
        words: [SLIDER, CURVE, CUTTER, CHANGEUP]
      - name: "Starting with a computer part"
        color: purple
        words: [RAMBLE, CHIPMUNK, PORTRAIT, FANFARE]
  - id: 180
    groups:
      - name: "One who reigns"
        color: yellow
        words: [RULER, MONARCH, SULTAN, EMPEROR]
      - name: "Prison, in slang"
        color: green
        words: [CLINK, SLAMMER, COOLER, PEN]
      - name: "Penguin species"
        color: blue
        words: [ADELIE, GENTOO, MACARONI, CHINSTRAP]
      - name: "WINE ___"
        color: purple
        words: [CELLAR, GLASS, LIST, TASTING]
  - id: 181
    groups:
      - name: "A mechanic may replace it"
        color: yellow
        words: [CLUTCH, BUMPER, RADIATOR, MUFFLER]
      - name: "Wrapped around the neck"
        color: green
        words: [SCARF, ASCOT, SNOOD, STOLE]
      - name: "English racecourses"
        color: blue
        words: [EPSOM, AINTREE, GOODWOOD, NEWMARKET]
      - name: "Car makes with one letter added"
        color: purple
        words: [AUDIT, FJORD, DODGER, MINIM]
  - id: 182
    groups:
      - name: "Top of the org chart"
        color: yellow
        words: [HEAD, DIRECTOR, PRESIDENT, CHAIR]
      - name: "Withstand"
        color: green
        words: [WEATHER, ENDURE, STOMACH, BRAVE]
      - name: "Parts of a hammer"
        color: blue
        words: [CLAW, PEEN, HANDLE, FACE]
      - name: "___ VALUE"
        color: purple
        words: [MARKET, SHOCK, ABSOLUTE, SENTIMENTAL]
  - id: 183
    groups:
      - name: "Legal representative"
        color: yellow
        words: [ATTORNEY, COUNSEL, ADVOCATE, BARRISTER]
      - name: "Using few words"
        color: green
        words: [BRIEF, TERSE, CURT, CONCISE]
      - name: "Filed with a court"
        color: blue
        words: [MOTION, APPEAL, PETITION, AFFIDAVIT]
      - name: "___ SICKNESS"
        color: purple
        words: [MORNING, ALTITUDE, SLEEPING, RADIATION]
  - id: 184
    groups:
      - name: "Embarrassing mistake"
        color: yellow
        words: [GAFFE, SLIP, GOOF, HOWLER]
      - name: "Places to tie up a boat"
        color: green
        words: [DOCK, PIER, WHARF, MARINA]
      - name: "Cricket fielding positions"
        color: blue
        words: [GULLY, POINT, COVER, THIRD MAN]
      - name: "Homophones of ways to look"
        color: purple
        words: [PEAK, STAIR, SEA, AYE]
  - id: 185
    groups:
      - name: "Just a little bit"
        color: yellow
        words: [DASH, PINCH, TRACE, SMIDGEN]
      - name: "Make off with"
        color: green
        words: [SWIPE, LIFT, NICK, POCKET]
      - name: "Footraces"
        color: blue
        words: [SPRINT, RELAY, MARATHON, STEEPLECHASE]
      - name: "SKI ___"
        color: purple
        words: [MASK, LODGE, SLOPE, RESORT]
  - id: 186
    groups:
      - name: "Railroad cars"
        color: yellow
        words: [CABOOSE, SLEEPER, DINER, BOXCAR]
      - name: "Unlikely contender"
        color: green
        words: [DARK HORSE, UNDERDOG, LONG SHOT, CINDERELLA]
      - name: "Disney title characters"
        color: blue
        words: [MULAN, DUMBO, BAMBI, MOANA]
      - name: "Starting with a vehicle"
        color: purple
        words: [VANILLA, CARPET, TRAMPOLINE, BUSHEL]
  - id: 187
    groups:
      - name: "Bank transactions"
        color: yellow
        words: [DEPOSIT, WITHDRAWAL, TRANSFER, LOAN]
      - name: "It settles at the bottom"
        color: green
        words: [SILT, DREGS, LEES, GROUNDS]
      - name: "Buildings on a country estate"
        color: blue
        words: [MANOR, STABLES, GATEHOUSE, ORANGERY]
      - name: "___ SHARK"
        color: purple
        words: [MAKO, TIGER, NURSE, WHALE]
  - id: 188
    groups:
      - name: "They start on a chessboard"
        color: yellow
        words: [ROOK, BISHOP, PAWN, KNIGHT]
      - name: "Birds of the crow family"
        color: green
        words: [RAVEN, MAGPIE, JAY, JACKDAW]
      - name: "Chess tactics"
        color: blue
        words: [FORK, PIN, SKEWER, DECOY]
      - name: "SAFETY ___"
        color: purple
        words: [NET, BELT, RAZOR, GOGGLES]
  - id: 189
    groups:
      - name: "Kept in a garden shed"
        color: yellow
        words: [RAKE, HOE, TROWEL, SPADE]
      - name: "Dishonorable fellow"
        color: green
        words: [CAD, ROGUE, HEEL, KNAVE]
      - name: "Fictional sleuths"
        color: blue
        words: [MARLOWE, MARPLE, MORSE, POIROT]
      - name: "Footwear missing its first letter"
        color: purple
        words: [LOG, UMP, EDGE, LAT]
  - id: 190
    groups:
      - name: "Do very well"
        color: yellow
        words: [FLOURISH, PROSPER, BLOSSOM, BOOM]
      - name: "Parts of a sailboat"
        color: green
        words: [MAST, KEEL, TILLER, JIB]
      - name: "The Powerpuff Girls characters"
        color: blue
        words: [BUBBLES, BUTTERCUP, MOJO JOJO, MS. BELLUM]
      - name: "Starting with a trig function's abbreviation"
        color: purple
        words: [SINGER, COSTUME, TANGO, SECRET]
  - id: 191
    groups:
      - name: "Found in a spreadsheet"
        color: yellow
        words: [CELL, ROW, COLUMN, FORMULA]
      - name: "Falling-out"
        color: green
        words: [SPAT, TIFF, SQUABBLE, FEUD]
      - name: "Image file formats"
        color: blue
        words: [GIF, PNG, JPEG, BMP]
      - name: "Ending in a spreadsheet function"
        color: purple
        words: [OPOSSUM, CLIMAX, VITAMIN, VISCOUNT]
  - id: 192
    groups:
      - name: "Put off until later"
        color: yellow
        words: [DEFER, SHELVE, TABLE, DELAY]
      - name: "Give way to pressure"
        color: green
        words: [BOW, SUBMIT, CAVE, RELENT]
      - name: "Buttons on a web form"
        color: blue
        words: [RESET, UPLOAD, NEXT, BROWSE]
      - name: "___ TIE"
        color: purple
        words: [BLACK, BOLO, CABLE, TWIST]
  - id: 193
    groups:
      - name: "Ways to swim a length"
        color: yellow
        words: [CRAWL, BUTTERFLY, BACKSTROKE, DOG PADDLE]
      - name: "Advance slowly"
        color: green
        words: [INCH, CREEP, PLOD, TRUDGE]
      - name: "Radiohead songs"
        color: blue
        words: [KARMA POLICE, JUST, LUCKY, AIRBAG]
      - name: "Homophones of words about victory"
        color: purple
        words: [ONE, BEET, PRIES, FEET]
  - id: 194
    groups:
      - name: "Styles of house"
        color: yellow
        words: [BUNGALOW, COTTAGE, RANCH, VILLA]
      - name: "Poured on a salad"
        color: green
        words: [CAESAR, ITALIAN, RUSSIAN, THOUSAND ISLAND]
      - name: "Chess openings"
        color: blue
        words: [SICILIAN, LONDON, CATALAN, RUY LOPEZ]
      - name: "English soccer clubs minus the place name"
        color: purple
        words: [FOREST, HOTSPUR, WEDNESDAY, ARGYLE]
  - id: 195
    groups:
      - name: "Price of breaking the rules"
        color: yellow
        words: [FINE, FORFEIT, SANCTION, PENALTY]
      - name: "Give official approval"
        color: green
        words: [PERMIT, LICENSE, ALLOW, CLEAR]
      - name: "A coin collector's grades"
        color: blue
        words: [MINT, POOR, GOOD, UNCIRCULATED]
      - name: "Hiding SUE"
        color: purple
        words: [TISSUE, PURSUED, SUEDE, ENSUE]
  - id: 196
    groups:
      - name: "Words in street addresses"
        color: yellow
        words: [AVENUE, LANE, DRIVE, BOULEVARD]
      - name: "What a go-getter has"
        color: green
        words: [HUSTLE, GRIT, PLUCK, MOXIE]
      - name: "Surnames in Superman"
        color: blue
        words: [KENT, LUTHOR, OLSEN, WHITE]
      - name: "Anagrams of things to travel along"
        color: purple
        words: [SETTER, OUTER, TRIAL, YAW]
  - id: 197
    groups:
      - name: "Announced at a poker table"
        color: yellow
        words: [FOLD, CHECK, ALL IN, RERAISE]
      - name: "Go out of business"
        color: green
        words: [CLOSE, FAIL, COLLAPSE, FOUNDER]
      - name: "People behind a startup"
        color: blue
        words: [ANGEL, CEO, ADVISOR, VC]
      - name: "SOUND ___"
        color: purple
        words: [BITE, BARRIER, WAVE, EFFECT]
  - id: 198
    groups:
      - name: "Parts of a cathedral"
        color: yellow
        words: [NAVE, AISLE, APSE, TRANSEPT]
      - name: "Airplane seat choices"
        color: green
        words: [WINDOW, MIDDLE, EXIT ROW, BULKHEAD]
      - name: "Managed by a web browser"
        color: blue
        words: [TAB, BOOKMARK, COOKIE, HISTORY]
      - name: "Sounding like contractions"
        color: purple
        words: [HEED, WEAVE, YULE, WHEEL]
  - id: 199
    groups:
      - name: "Cash, in slang"
        color: yellow
        words: [DOUGH, BREAD, MOOLA, SCRATCH]
      - name: "Time out from work"
        color: green
        words: [RECESS, BREAK, BREATHER, RESPITE]
      - name: "A billiards player's vocabulary"
        color: blue
        words: [CAROM, KISS, MASSE, ENGLISH]
      - name: "SOUR ___"
        color: purple
        words: [CHERRY, GRAPES, CREAM, MASH]
  - id: 200
    groups:
      - name: "Come to a stop"
        color: yellow
        words: [END, CONCLUDE, HALT, CEASE]
      - name: "Work out from the evidence"
        color: green
        words: [INFER, GATHER, SURMISE, DEDUCE]
      - name: "Do some needlework"
        color: blue
        words: [HEM, BASTE, DARN, PLEAT]
      - name: "Spelled only with Roman numerals"
        color: purple
        words: [CIVIL, MIMIC, VIVID, MILD]
