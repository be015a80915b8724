# Original puzzles, model-written.
puzzles:
  - id: 101
    groups:
      - name: "Talk on and on"
        color: yellow
        words: [RAMBLE, BABBLE, PRATTLE, WAFFLE]
      - name: "Parts of a hardback"
        color: green
        words: [SPINE, JACKET, INDEX, APPENDIX]
      - name: "Found in a beehive"
        color: blue
        words: [DRONE, QUEEN, WAX, WORKER]
      - name: "___ MOON"
        color: purple
        words: [HONEY, BLUE, HARVEST, FULL]
  - id: 102
    groups:
      - name: "Fainthearted sort"
        color: yellow
        words: [CHICKEN, WIMP, MOUSE, WEAKLING]
      - name: "Old trades"
        color: green
        words: [COOPER, TANNER, MASON, THATCHER]
      - name: "20th-century playwrights"
        color: blue
        words: [COWARD, MILLER, SHAW, PINTER]
      - name: "___POT"
        color: purple
        words: [JACK, CRACK, TEA, FLOWER]
  - id: 103
    groups:
      - name: "Fury"
        color: yellow
        words: [RAGE, WRATH, IRE, ANGER]
      - name: "Passing craze"
        color: green
        words: [FAD, VOGUE, TREND, FASHION]
      - name: "Madonna hits"
        color: blue
        words: [FROZEN, HOLIDAY, MUSIC, BORDERLINE]
      - name: "Anagrams of instruments"
        color: purple
        words: [ABUT, GROAN, STAIR, RELY]
  - id: 104
    groups:
      - name: "Mentor"
        color: yellow
        words: [COACH, GUIDE, TUTOR, GURU]
      - name: "Stock fairy-tale figures"
        color: green
        words: [PRINCE, WITCH, OGRE, STEPMOTHER]
      - name: "One-named singers"
        color: blue
        words: [STING, SEAL, PINK, ADELE]
      - name: "___ RAY"
        color: purple
        words: [MANTA, GAMMA, COSMIC, DEATH]
  - id: 105
    groups:
      - name: "Swindler"
        color: yellow
        words: [CHEAT, CROOK, FRAUD, SHARK]
      - name: "Sections of a pop song"
        color: green
        words: [VERSE, CHORUS, BRIDGE, INTRO]
      - name: "Spielberg films"
        color: blue
        words: [JAWS, HOOK, DUEL, LINCOLN]
      - name: "Starting with a Greek letter's name"
        color: purple
        words: [PIRATE, MUTINY, NUGGET, RHOMBUS]
  - id: 106
    groups:
      - name: "Melancholy"
        color: yellow
        words: [BLUE, LOW, MOROSE, WISTFUL]
      - name: "Farmyard noises"
        color: green
        words: [BRAY, BLEAT, NEIGH, GRUNT]
      - name: "Painter's pigments"
        color: blue
        words: [OCHRE, UMBER, SIENNA, COBALT]
      - name: "Homophones of famous writers"
        color: purple
        words: [WILD, PEEPS, DONE, BURROWS]
  - id: 107
    groups:
      - name: "Aficionado"
        color: yellow
        words: [BUFF, DEVOTEE, ENTHUSIAST, NUT]
      - name: "Bring to a gleam"
        color: green
        words: [SHINE, BURNISH, RUB, WAX]
      - name: "Slavic languages"
        color: blue
        words: [POLISH, CZECH, RUSSIAN, SLOVAK]
      - name: "___ PRESS"
        color: purple
        words: [FRENCH, BENCH, PRINTING, GARLIC]
  - id: 108
    groups:
      - name: "Give a hard time"
        color: yellow
        words: [RIB, NEEDLE, TAUNT, HECKLE]
      - name: "Part-human beings of myth"
        color: green
        words: [FAUN, CENTAUR, HARPY, MERMAID]
      - name: "Parts of a turntable"
        color: blue
        words: [PLATTER, TONEARM, CARTRIDGE, SPINDLE]
      - name: "___ ROAST"
        color: purple
        words: [POT, SUNDAY, DARK, CHUCK]
  - id: 109
    groups:
      - name: "Fright"
        color: yellow
        words: [DREAD, FEAR, TERROR, ALARM]
      - name: "Weapons in the game Clue"
        color: green
        words: [WRENCH, CANDLESTICK, REVOLVER, LEAD PIPE]
      - name: "Hitchcock films"
        color: blue
        words: [VERTIGO, ROPE, FRENZY, PSYCHO]
      - name: "Hiding ROME"
        color: purple
        words: [CHROME, SYNDROME, BAROMETER, ANDROMEDA]
  - id: 110
    groups:
      - name: "Beginner"
        color: yellow
        words: [ROOKIE, NOVICE, TYRO, NEWBIE]
      - name: "Men in religious orders"
        color: green
        words: [ABBOT, PRIOR, MONK, FRIAR]
      - name: "Jazz pianists"
        color: blue
        words: [TATUM, BASIE, EVANS, HANCOCK]
      - name: "___ MASTER"
        color: purple
        words: [HEAD, RING, PAST, QUARTER]
  - id: 111
    groups:
      - name: "Blow your own trumpet"
        color: yellow
        words: [BOAST, CROW, GLOAT, BRAG]
      - name: "In a wedding party"
        color: green
        words: [BRIDE, GROOM, BEST MAN, FLOWER GIRL]
      - name: "Words in Poe titles"
        color: blue
        words: [RAVEN, PENDULUM, CASK, USHER]
      - name: "A bird with a letter in front"
        color: purple
        words: [BEAGLE, REGRET, STERN, HOWL]
  - id: 112
    groups:
      - name: "Courage"
        color: yellow
        words: [GRIT, NERVE, PLUCK, GUTS]
      - name: "Decide on"
        color: green
        words: [PICK, ELECT, NAME, NOMINATE]
      - name: "Rock trios"
        color: blue
        words: [CREAM, RUSH, NIRVANA, MUSE]
      - name: "___ POCKET"
        color: purple
        words: [AIR, BREAST, CORNER, HIP]
  - id: 113
    groups:
      - name: "Turn over in the mind"
        color: yellow
        words: [MUSE, PONDER, BROOD, MULL]
      - name: "Offspring"
        color: green
        words: [LITTER, YOUNG, SPAWN, ISSUE]
      - name: "Scottish islands"
        color: blue
        words: [SKYE, IONA, ARRAN, ISLAY]
      - name: "Homophones of political thinkers"
        color: purple
        words: [LOCK, MARKS, RUSTLE, PAIN]
  - id: 114
    groups:
      - name: "Feel a longing"
        color: yellow
        words: [THIRST, PINE, YEARN, ACHE]
      - name: "Money around the world"
        color: green
        words: [YEN, RAND, PESO, EURO]
      - name: "American poets"
        color: blue
        words: [FROST, POUND, PLATH, WHITMAN]
      - name: "___ MILE"
        color: purple
        words: [EXTRA, NAUTICAL, COUNTRY, SQUARE]
  - id: 115
    groups:
      - name: "People on a film set"
        color: yellow
        words: [EXTRA, GRIP, DIRECTOR, GAFFER]
      - name: "Hold spellbound"
        color: green
        words: [RIVET, ENTRANCE, ABSORB, CHARM]
      - name: "Stage directions"
        color: blue
        words: [EXIT, ASIDE, ENTER, EXEUNT]
      - name: "___NUT"
        color: purple
        words: [WING, CHEST, DOUGH, PEA]
  - id: 116
    groups:
      - name: "Air a grievance"
        color: yellow
        words: [GROUSE, CARP, BEEF, MOAN]
      - name: "An angler's catch"
        color: green
        words: [PIKE, PERCH, TROUT, SOLE]
      - name: "Places for a bird to settle"
        color: blue
        words: [ROOST, NEST, BRANCH, AERIE]
      - name: "Homophones of music genres"
        color: purple
        words: [WRAP, ROC, METTLE, SEOUL]
  - id: 117
    groups:
      - name: "Rascal"
        color: yellow
        words: [IMP, ROGUE, SCAMP, DEVIL]
      - name: "Members of the X-Men"
        color: green
        words: [STORM, ICEMAN, CYCLOPS, GAMBIT]
      - name: "Major arcana cards"
        color: blue
        words: [TOWER, FOOL, HERMIT, CHARIOT]
      - name: "Fantasy creatures with one letter added"
        color: purple
        words: [SELF, STROLL, GENOME, DRAGOON]
  - id: 118
    groups:
      - name: "Noisy warning devices"
        color: yellow
        words: [ALARM, BUZZER, KLAXON, HORN]
      - name: "In a brass band"
        color: green
        words: [TUBA, TROMBONE, EUPHONIUM, CORNET]
      - name: "Met by Odysseus"
        color: blue
        words: [SIREN, CALYPSO, CIRCE, SCYLLA]
      - name: "Starting with a music genre"
        color: purple
        words: [SKATE, POPPY, RAPTOR, EMOTION]
  - id: 119
    groups:
      - name: "Proclaim"
        color: yellow
        words: [HERALD, TRUMPET, ANNOUNCE, DECLARE]
      - name: "Words on a newspaper masthead"
        color: green
        words: [TIMES, SUN, GLOBE, TRIBUNE]
      - name: "Officials of ancient Rome"
        color: blue
        words: [CONSUL, CENSOR, PRAETOR, SENATOR]
      - name: "Anagrams of Roman deities"
        color: purple
        words: [ARMS, SCREE, NAIAD, STAVE]
  - id: 120
    groups:
      - name: "The least bit"
        color: yellow
        words: [IOTA, JOT, SHRED, WHIT]
      - name: "Put on paper"
        color: green
        words: [PEN, SCRAWL, SCRIBBLE, DRAFT]
      - name: "Letters Plato used"
        color: blue
        words: [DELTA, SIGMA, OMEGA, THETA]
      - name: "___ NAME"
        color: purple
        words: [NICK, MAIDEN, STAGE, BRAND]
  - id: 121
    groups:
      - name: "Miser"
        color: yellow
        words: [SCROOGE, SKINFLINT, TIGHTWAD, CHEAPSKATE]
      - name: "Dickens characters"
        color: green
        words: [PIP, FAGIN, MARLEY, ESTELLA]
      - name: "Jamaican music stars"
        color: blue
        words: [TOSH, CLIFF, SHAGGY, DEKKER]
      - name: "___ NOTES"
        color: purple
        words: [LINER, FIELD, FOOT, BANK]
  - id: 122
    groups:
      - name: "Poppycock"
        color: yellow
        words: [BUNK, ROT, TRIPE, HOGWASH]
      - name: "Things to sleep in"
        color: green
        words: [COT, CRIB, HAMMOCK, BERTH]
      - name: "Take another's work"
        color: blue
        words: [COPY, LIFT, PIRATE, STEAL]
      - name: "Art movements minus ISM"
        color: purple
        words: [CUB, REAL, MANNER, IMPRESSION]
  - id: 123
    groups:
      - name: "Repeat the words of"
        color: yellow
        words: [QUOTE, PARROT, RECITE, ECHO]
      - name: "Bits of a pirate costume"
        color: green
        words: [PATCH, CUTLASS, PEG LEG, HOOK]
      - name: "Transformed in Ovid's Metamorphoses"
        color: blue
        words: [DAPHNE, ARACHNE, NARCISSUS, IO]
      - name: "___ PAPER"
        color: purple
        words: [SAND, WALL, NEWS, TERM]
  - id: 124
    groups:
      - name: "Good friend"
        color: yellow
        words: [PAL, CHUM, MATE, BUDDY]
      - name: "Things to do in chess"
        color: green
        words: [PROMOTE, CASTLE, FORK, PIN]
      - name: "Kafka titles, with or without THE"
        color: blue
        words: [TRIAL, METAMORPHOSIS, AMERIKA, JUDGMENT]
      - name: "Homophones of nationalities"
        color: purple
        words: [FINISH, TIE, POLL, DEIGN]
  - id: 125
    groups:
      - name: "Cut back with shears"
        color: yellow
        words: [CLIP, PRUNE, SNIP, CROP]
      - name: "Advance look at a film"
        color: green
        words: [TRAILER, TEASER, PREVIEW, PROMO]
      - name: "Tempo markings"
        color: blue
        words: [LARGO, PRESTO, GRAVE, ALLEGRO]
      - name: "___ PARK"
        color: purple
        words: [BALL, THEME, JURASSIC, CAR]
  - id: 126
    groups:
      - name: "Unsmiling"
        color: yellow
        words: [GRAVE, SOLEMN, DOUR, STERN]
      - name: "Angles in geometry class"
        color: green
        words: [RIGHT, OBTUSE, REFLEX, INTERIOR]
      - name: "Diacritics"
        color: blue
        words: [ACUTE, TILDE, CEDILLA, UMLAUT]
      - name: "Opening with a silent letter"
        color: purple
        words: [MNEMONIC, PSALM, KNIGHT, GNOME]
  - id: 127
    groups:
      - name: "Person in charge"
        color: yellow
        words: [BOSS, CHIEF, HEAD, SKIPPER]
      - name: "Capture"
        color: green
        words: [NET, BAG, CATCH, TRAP]
      - name: "In a drum kit"
        color: blue
        words: [SNARE, HI-HAT, CRASH, TOM]
      - name: "Starting with a title of rank"
        color: purple
        words: [EARLOBE, SIRLOIN, KINGPIN, LADYBUG]
  - id: 128
    groups:
      - name: "Box-office hit"
        color: yellow
        words: [SMASH, SUCCESS, TRIUMPH, WINNER]
      - name: "Box-office flop"
        color: green
        words: [BOMB, DUD, TURKEY, FIASCO]
      - name: "One-word musicals"
        color: blue
        words: [CHICAGO, HAIR, RENT, CATS]
      - name: "Homophones of places in an atlas"
        color: purple
        words: [GREASE, CHILLY, WAILS, ROAM]
  - id: 129
    groups:
      - name: "A hairdresser's tools"
        color: yellow
        words: [BRUSH, COMB, CURLER, DRYER]
      - name: "Skirmish"
        color: green
        words: [SCRAP, CLASH, TUSSLE, RUN-IN]
      - name: "British punk-era bands, after THE"
        color: blue
        words: [JAM, DAMNED, SLITS, STRANGLERS]
      - name: "Painters with the last letter changed"
        color: purple
        words: [MONEY, DALE, MIRE, MANES]
  - id: 130
    groups:
      - name: "Use your teeth"
        color: yellow
        words: [MUNCH, GNAW, CHOMP, NIBBLE]
      - name: "Officer of the law"
        color: green
        words: [COP, BOBBY, TROOPER, DEPUTY]
      - name: "British and American painters"
        color: blue
        words: [BACON, CONSTABLE, TURNER, HOPPER]
      - name: "___ PIN"
        color: purple
        words: [ROLLING, SAFETY, HAIR, BOWLING]
  - id: 131
    groups:
      - name: "Talk to an audience"
        color: yellow
        words: [ADDRESS, LECTURE, SERMON, ORATION]
      - name: "Seen on an envelope"
        color: green
        words: [STAMP, FLAP, POSTMARK, ZIP CODE]
      - name: "Commotion"
        color: blue
        words: [STIR, FUSS, TO-DO, RUCKUS]
      - name: "Hiding RANT"
        color: purple
        words: [FRAGRANT, TYRANT, WARRANTY, QUARANTINE]
  - id: 132
    groups:
      - name: "Get-up-and-go"
        color: yellow
        words: [ZIP, PEP, VIM, GUSTO]
      - name: "A score of zero"
        color: green
        words: [NIL, ZILCH, DUCK, LOVE]
      - name: "Toni Morrison novels"
        color: blue
        words: [HOME, BELOVED, SULA, PARADISE]
      - name: "___ PIE"
        color: purple
        words: [SWEETIE, HUMBLE, PORK, AMERICAN]
  - id: 133
    groups:
      - name: "Much loved"
        color: yellow
        words: [DARLING, DEAR, CHERISHED, ADORED]
      - name: "Hard on the wallet"
        color: green
        words: [STEEP, PRICEY, HIGH, STIFF]
      - name: "Peter Pan characters"
        color: blue
        words: [WENDY, NANA, SMEE, HOOK]
      - name: "Homophones of kinds of deer"
        color: purple
        words: [DOUGH, HEART, ROW, MOUSSE]
  - id: 134
    groups:
      - name: "Violent winds"
        color: yellow
        words: [GALE, SQUALL, CYCLONE, TYPHOON]
      - name: "Undercover operative"
        color: green
        words: [MOLE, PLANT, AGENT, SPOOK]
      - name: "Words in Shakespeare titles"
        color: blue
        words: [SHREW, TEMPEST, MERCHANT, MEASURE]
      - name: "Anagrams of Shakespeare characters"
        color: purple
        words: [BORNEO, RANGE, GRADE, EARL]
  - id: 135
    groups:
      - name: "Apparition"
        color: yellow
        words: [SPIRIT, PHANTOM, SHADE, WRAITH]
      - name: "Ways to adjust a photo"
        color: green
        words: [HUE, CONTRAST, EXPOSURE, SATURATION]
      - name: "James Bond films"
        color: blue
        words: [SPECTRE, SKYFALL, GOLDFINGER, MOONRAKER]
      - name: "Homophones of men's names"
        color: purple
        words: [KNEEL, FILL, MATTE, GYM]
  - id: 136
    groups:
      - name: "Make a hole in"
        color: yellow
        words: [BORE, PIERCE, PUNCTURE, PERFORATE]
      - name: "Move a heavy load"
        color: green
        words: [DRAG, LUG, TOW, HEAVE]
      - name: "Styles of rap"
        color: blue
        words: [DRILL, TRAP, GRIME, CRUNK]
      - name: "___ RACE"
        color: purple
        words: [RAT, ARMS, SACK, HUMAN]
  - id: 137
    groups:
      - name: "A storyteller's offering"
        color: yellow
        words: [YARN, TALE, FABLE, LEGEND]
      - name: "Added by a cartographer"
        color: green
        words: [SCALE, CONTOUR, GRID, INSET]
      - name: "Printed in a musical score"
        color: blue
        words: [CLEF, REST, STAFF, SHARP]
      - name: "___ ROOM"
        color: purple
        words: [MUSH, ELBOW, BALL, GREEN]
  - id: 138
    groups:
      - name: "Clever"
        color: yellow
        words: [SHARP, CANNY, QUICK, ASTUTE]
      - name: "City home"
        color: green
        words: [FLAT, CONDO, LOFT, PAD]
      - name: "Dublin-born writers"
        color: blue
        words: [SWIFT, JOYCE, STOKER, BECKETT]
      - name: "___ RUNNER"
        color: purple
        words: [BLADE, KITE, ROAD, FRONT]
  - id: 139
    groups:
      - name: "Shy"
        color: yellow
        words: [BASHFUL, COY, TIMID, RETIRING]
      - name: "In a good mood"
        color: green
        words: [HAPPY, MERRY, JOLLY, CHIPPER]
      - name: "Hobbits"
        color: blue
        words: [PIPPIN, SAM, FRODO, BILBO]
      - name: "Hiding ORC"
        color: purple
        words: [TORCH, SORCERER, PORCUPINE, DIVORCE]
  - id: 140
    groups:
      - name: "Curmudgeon"
        color: yellow
        words: [CRAB, CRANK, GRUMP, SOURPUSS]
      - name: "Pictured in the zodiac"
        color: green
        words: [RAM, ARCHER, SCALES, TWINS]
      - name: "Quarry in the labors of Heracles"
        color: blue
        words: [LION, HYDRA, BOAR, HIND]
      - name: "___ PIT"
        color: purple
        words: [ARM, MOSH, SNAKE, ORCHESTRA]
  - id: 141
    groups:
      - name: "Tittle-tattle"
        color: yellow
        words: [DIRT, BUZZ, RUMOR, HEARSAY]
      - name: "Andy's toys in Toy Story films"
        color: green
        words: [WOODY, REX, JESSIE, SLINKY]
      - name: "Latin nouns"
        color: blue
        words: [LUX, PAX, VOX, LEX]
      - name: "___ MILL"
        color: purple
        words: [WIND, TREAD, PEPPER, SAW]
  - id: 142
    groups:
      - name: "Raise your voice"
        color: yellow
        words: [HOLLER, BELLOW, ROAR, SHOUT]
      - name: "Old saying"
        color: green
        words: [SAW, ADAGE, MAXIM, PROVERB]
      - name: "Horror films"
        color: blue
        words: [SCREAM, ALIEN, HALLOWEEN, CARRIE]
      - name: "Ending in a verb of speech"
        color: purple
        words: [INVOICE, ESTATE, BEANSTALK, ESSAY]
  - id: 143
    groups:
      - name: "Wanderer"
        color: yellow
        words: [NOMAD, DRIFTER, ROVER, TRAMP]
      - name: "A long way on foot"
        color: green
        words: [HIKE, TREK, MARCH, RAMBLE]
      - name: "Disney dogs"
        color: blue
        words: [PLUTO, GOOFY, LADY, PONGO]
      - name: "___ MARKET"
        color: purple
        words: [FLEA, STOCK, BLACK, BULL]
  - id: 144
    groups:
      - name: "Madcap"
        color: yellow
        words: [DAFFY, GOOFY, ZANY, WACKY]
      - name: "Gets on the nerves of"
        color: green
        words: [BUGS, IRKS, NETTLES, RILES]
      - name: "Marx Brothers"
        color: blue
        words: [CHICO, HARPO, ZEPPO, GUMMO]
      - name: "Starting with an instrument"
        color: purple
        words: [HARPOON, ORGANIC, VIOLATE, HORNET]
  - id: 145
    groups:
      - name: "What a child calls a parent"
        color: yellow
        words: [MAMA, PAPA, DADDY, MOM]
      - name: "Associated with ancient Egypt"
        color: green
        words: [SPHINX, PYRAMID, MUMMY, PHARAOH]
      - name: "Styles in art history"
        color: blue
        words: [DADA, BAROQUE, GOTHIC, ROCOCO]
      - name: "Ending in an Egyptian deity"
        color: purple
        words: [CHORUS, CRISIS, SUNSET, COBRA]
  - id: 146
    groups:
      - name: "Breeds at a dog show"
        color: yellow
        words: [BOXER, POINTER, PUG, BEAGLE]
      - name: "Big and strong"
        color: green
        words: [HUSKY, BURLY, BRAWNY, STRAPPING]
      - name: "Explorers' ships"
        color: blue
        words: [DISCOVERY, GOLDEN HIND, SANTA MARIA, ENDEAVOUR]
      - name: "Starting with part of a ship"
        color: purple
        words: [MASTIFF, STERNUM, HULLABALOO, PROWLER]
  - id: 147
    groups:
      - name: "Great happiness"
        color: yellow
        words: [JOY, GLEE, BLISS, ELATION]
      - name: "Among the seven deadly sins"
        color: green
        words: [SLOTH, PRIDE, GREED, LUST]
      - name: "Inside Out characters"
        color: blue
        words: [ANGER, DISGUST, FEAR, SADNESS]
      - name: "Anagrams of strong feelings"
        color: purple
        words: [VOLE, HEAT, ADDER, GEAR]
  - id: 148
    groups:
      - name: "Musicians playing together"
        color: yellow
        words: [BAND, COMBO, ENSEMBLE, ORCHESTRA]
      - name: "What someone is wearing"
        color: green
        words: [ATTIRE, GETUP, GARB, COSTUME]
      - name: "Places to sit in a theater"
        color: blue
        words: [STALLS, BALCONY, BOX, MEZZANINE]
      - name: "___ OFFICE"
        color: purple
        words: [POST, OVAL, HOME, HEAD]
  - id: 149
    groups:
      - name: "A rider's tack"
        color: yellow
        words: [BRIDLE, STIRRUP, HALTER, GIRTH]
      - name: "Out-and-out"
        color: green
        words: [SHEER, DOWNRIGHT, TOTAL, ABSOLUTE]
      - name: "Great houses in Game of Thrones"
        color: blue
        words: [STARK, TULLY, LANNISTER, GREYJOY]
      - name: "Homophones of words about royalty"
        color: purple
        words: [AIR, THROWN, PRINTS, REIN]
  - id: 150
    groups:
      - name: "The last part"
        color: yellow
        words: [END, CLOSE, FINALE, CODA]
      - name: "Best Picture winners"
        color: green
        words: [CRASH, ROCKY, GLADIATOR, ARGO]
      - name: "Vessels in novels"
        color: blue
        words: [PEQUOD, NAUTILUS, HISPANIOLA, DAWN TREADER]
      - name: "Homophones of Oscar-winning actors"
        color: purple
        words: [PEN, PIT, CANE, CROW]
