# Original puzzles, model-written.
puzzles:
  - id: 1
    groups:
      - name: "Cook on the stovetop"
        color: yellow
        words: [SCRAMBLE, SAUTE, SIMMER, SEAR]
      - name: "Climb, sometimes with \"up\""
        color: green
        words: [CLAMBER, SCALE, SHIN, MOUNT]
      - name: "Parts of the leg"
        color: blue
        words: [CALF, THIGH, KNEE, ANKLE]
      - name: "___ cake"
        color: purple
        words: [CUP, PAN, SPONGE, CHEESE]
  - id: 2
    groups:
      - name: "Bedding"
        color: yellow
        words: [DUVET, PILLOW, QUILT, SHAM]
      - name: "Not genuine"
        color: green
        words: [BOGUS, PHONY, MOCK, FAUX]
      - name: "Across-the-board"
        color: blue
        words: [BLANKET, SWEEPING, GLOBAL, WHOLESALE]
      - name: "Cookie ___"
        color: purple
        words: [CUTTER, SHEET, JAR, DOUGH]
  - id: 3
    groups:
      - name: "Use a kitchen knife"
        color: yellow
        words: [MINCE, JULIENNE, FILLET, CARVE]
      - name: "Walk to be noticed"
        color: green
        words: [STRUT, SASHAY, SWAGGER, PRANCE]
      - name: "Structural supports"
        color: blue
        words: [BEAM, JOIST, RAFTER, GIRDER]
      - name: "Starting with a body part"
        color: purple
        words: [CHINA, LIPID, LEGEND, EARNEST]
  - id: 4
    groups:
      - name: "Slip-on shoes"
        color: yellow
        words: [CLOG, LOAFER, MULE, PUMP]
      - name: "Stop up"
        color: green
        words: [BLOCK, JAM, CHOKE, PLUG]
      - name: "Hybrid animals"
        color: blue
        words: [LIGER, HINNY, ZORSE, BEEFALO]
      - name: "Butter___"
        color: purple
        words: [FLY, SCOTCH, MILK, FINGERS]
  - id: 5
    groups:
      - name: "Kitchen herbs"
        color: yellow
        words: [BASIL, DILL, THYME, SAGE]
      - name: "Source of wise advice"
        color: green
        words: [GURU, MENTOR, ORACLE, PUNDIT]
      - name: "Condition grades for collectibles"
        color: blue
        words: [MINT, FINE, FAIR, POOR]
      - name: "Homophones of crops"
        color: purple
        words: [LEAK, BEAT, CARAT, MAZE]
  - id: 6
    groups:
      - name: "Send through the air"
        color: yellow
        words: [HURL, FLING, TOSS, LOB]
      - name: "Supports for an injured limb"
        color: green
        words: [CAST, SLING, SPLINT, BRACE]
      - name: "Set of two"
        color: blue
        words: [PAIR, COUPLE, DUO, DYAD]
      - name: "Black as ___"
        color: purple
        words: [PITCH, COAL, INK, NIGHT]
  - id: 7
    groups:
      - name: "Parts of a dress shirt"
        color: yellow
        words: [COLLAR, CUFF, SLEEVE, YOKE]
      - name: "Take into custody"
        color: green
        words: [NAB, ARREST, BUST, DETAIN]
      - name: "Tailor's measurements"
        color: blue
        words: [WAIST, INSEAM, HIP, OUTSEAM]
      - name: "Egg___"
        color: purple
        words: [NOG, PLANT, SHELL, BEATER]
  - id: 8
    groups:
      - name: "Furniture to sit on"
        color: yellow
        words: [STOOL, BENCH, SOFA, OTTOMAN]
      - name: "Word in a particular way"
        color: green
        words: [COUCH, FRAME, FORMULATE, PUT]
      - name: "Historical empires"
        color: blue
        words: [MUGHAL, AZTEC, ROMAN, BYZANTINE]
      - name: "Bed___"
        color: purple
        words: [ROCK, BUG, SPREAD, TIME]
  - id: 9
    groups:
      - name: "Mix vigorously"
        color: yellow
        words: [WHISK, BEAT, WHIP, CHURN]
      - name: "Worn out"
        color: green
        words: [SPENT, DRAINED, BUSHED, FRIED]
      - name: "Origami moves"
        color: blue
        words: [FOLD, CREASE, PLEAT, CRIMP]
      - name: "Ending with a grain"
        color: purple
        words: [CAPRICE, THROAT, UNICORN, MISSPELT]
  - id: 10
    groups:
      - name: "Kinds of teeth"
        color: yellow
        words: [MOLAR, CANINE, INCISOR, BICUSPID]
      - name: "Relating to an animal"
        color: green
        words: [FELINE, BOVINE, EQUINE, URSINE]
      - name: "Parts of a wristwatch"
        color: blue
        words: [CROWN, BEZEL, DIAL, STRAP]
      - name: "Anagrams of fruits"
        color: purple
        words: [LUMP, CHEAP, AMONG, MILE]
  - id: 11
    groups:
      - name: "Laundry-day steps"
        color: yellow
        words: [WASH, RINSE, DRY, FOLD]
      - name: "Dietary minerals"
        color: green
        words: [IRON, ZINC, CALCIUM, IODINE]
      - name: "Wine taster's adjectives"
        color: blue
        words: [OAKY, TANNIC, JAMMY, CORKED]
      - name: "___board"
        color: purple
        words: [CHALK, DASH, CARD, SURF]
  - id: 12
    groups:
      - name: "Go at top speed"
        color: yellow
        words: [DASH, SPRINT, RACE, TEAR]
      - name: "Tiny amount in a recipe"
        color: green
        words: [PINCH, SPLASH, DROP, SMIDGEN]
      - name: "Metal fasteners"
        color: blue
        words: [BOLT, RIVET, SCREW, STAPLE]
      - name: "Herbs and spices minus the first letter"
        color: purple
        words: [LOVE, AGE, ILL, ACE]
  - id: 13
    groups:
      - name: "Hats"
        color: yellow
        words: [BERET, FEDORA, BOWLER, BEANIE]
      - name: "Pancake ingredients"
        color: green
        words: [FLOUR, MILK, EGG, SUGAR]
      - name: "People on a cricket field"
        color: blue
        words: [BATTER, UMPIRE, WICKETKEEPER, FIELDER]
      - name: "___ canal"
        color: purple
        words: [PANAMA, ROOT, EAR, BIRTH]
  - id: 14
    groups:
      - name: "Kitchen utensils"
        color: yellow
        words: [LADLE, SPATULA, TONGS, PEELER]
      - name: "Be an irritant"
        color: green
        words: [GRATE, NETTLE, RANKLE, NEEDLE]
      - name: "In a sewing box"
        color: blue
        words: [THIMBLE, THREAD, PIN, BOBBIN]
      - name: "Ending with a body part"
        color: purple
        words: [WORSHIP, ALARM, URCHIN, DELIVER]
  - id: 15
    groups:
      - name: "In a bowl of mixed nuts"
        color: yellow
        words: [CASHEW, PECAN, WALNUT, PISTACHIO]
      - name: "Cabinetmaker's woods"
        color: green
        words: [OAK, TEAK, MAHOGANY, CHERRY]
      - name: "Horse coat colors"
        color: blue
        words: [CHESTNUT, BAY, ROAN, DUN]
      - name: "Apple ___"
        color: purple
        words: [CORE, SAUCE, STRUDEL, CART]
  - id: 16
    groups:
      - name: "Keep in a tight grip"
        color: yellow
        words: [CLASP, GRASP, CLENCH, HOLD]
      - name: "Kinds of bags"
        color: green
        words: [CLUTCH, TOTE, SATCHEL, DUFFEL]
      - name: "Parts of a ship"
        color: blue
        words: [GALLEY, RUDDER, STERN, BRIG]
      - name: "Foods spelled backward"
        color: purple
        words: [STUN, MAY, DOC, SNUB]
  - id: 17
    groups:
      - name: "Facial features"
        color: yellow
        words: [CHEEK, CHIN, BROW, NOSE]
      - name: "Impudence"
        color: green
        words: [NERVE, GALL, SASS, AUDACITY]
      - name: "Parts of a teapot"
        color: blue
        words: [SPOUT, HANDLE, LID, INFUSER]
      - name: "___ bone"
        color: purple
        words: [FUNNY, WISH, HERRING, COLLAR]
  - id: 18
    groups:
      - name: "Pasta shapes"
        color: yellow
        words: [PENNE, FUSILLI, RIGATONI, ZITI]
      - name: "Neckwear"
        color: green
        words: [BOW TIE, ASCOT, SCARF, CRAVAT]
      - name: "Eat in a hurry"
        color: blue
        words: [WOLF, GOBBLE, BOLT, INHALE]
      - name: "Elbow ___"
        color: purple
        words: [GREASE, ROOM, PATCH, MACARONI]
  - id: 19
    groups:
      - name: "Cleaning tools"
        color: yellow
        words: [MOP, BROOM, DUSTER, SQUEEGEE]
      - name: "Plentiful head of hair"
        color: green
        words: [MANE, SHOCK, THATCH, TRESSES]
      - name: "Freeload"
        color: blue
        words: [SPONGE, MOOCH, CADGE, BUM]
      - name: "Homophones of body parts"
        color: purple
        words: [WASTE, MUSSEL, HEAL, NAVAL]
  - id: 20
    groups:
      - name: "Flu symptoms"
        color: yellow
        words: [FEVER, COUGH, CHILLS, ACHES]
      - name: "Acting without thinking"
        color: green
        words: [RASH, HASTY, RECKLESS, IMPULSIVE]
      - name: "Beekeeper's equipment"
        color: blue
        words: [HIVES, SMOKER, VEIL, FRAMES]
      - name: "Cabin ___"
        color: purple
        words: [CREW, BOY, PRESSURE, CRUISER]
  - id: 21
    groups:
      - name: "Rooms in a house"
        color: yellow
        words: [KITCHEN, ATTIC, PARLOR, STUDY]
      - name: "Look over"
        color: green
        words: [SCAN, INSPECT, PERUSE, SURVEY]
      - name: "Homes of wild mammals"
        color: blue
        words: [DEN, LODGE, WARREN, SETT]
      - name: "Starting with something to wear"
        color: purple
        words: [VESTIBULE, CAPER, HATRED, SOCKET]
  - id: 22
    groups:
      - name: "Fabrics"
        color: yellow
        words: [DENIM, SATIN, TWEED, LINEN]
      - name: "Became aware of"
        color: green
        words: [FELT, NOTICED, DETECTED, SENSED]
      - name: "Rivers of Scotland"
        color: blue
        words: [CLYDE, TAY, SPEY, FORTH]
      - name: "Anagrams of garments"
        color: purple
        words: [TACO, PACE, BORE, VETS]
  - id: 23
    groups:
      - name: "Go round on the spot"
        color: yellow
        words: [TWIRL, WHIRL, ROTATE, SWIVEL]
      - name: "Walk unsteadily"
        color: green
        words: [REEL, LURCH, TOTTER, STAGGER]
      - name: "Cocktail garnishes"
        color: blue
        words: [TWIST, OLIVE, CHERRY, WEDGE]
      - name: "___ dance"
        color: purple
        words: [BELLY, SQUARE, BARN, TAP]
  - id: 24
    groups:
      - name: "Breads"
        color: yellow
        words: [RYE, PITA, BRIOCHE, CIABATTA]
      - name: "Styles of whiskey"
        color: green
        words: [BOURBON, SCOTCH, IRISH, CANADIAN]
      - name: "European royal houses"
        color: blue
        words: [TUDOR, STUART, HABSBURG, ROMANOV]
      - name: "Dutch ___"
        color: purple
        words: [OVEN, COURAGE, TREAT, UNCLE]
  - id: 25
    groups:
      - name: "Internal organs"
        color: yellow
        words: [LIVER, LUNG, PANCREAS, SPLEEN]
      - name: "Bean varieties"
        color: green
        words: [KIDNEY, NAVY, PINTO, LIMA]
      - name: "South American capitals"
        color: blue
        words: [QUITO, CARACAS, SANTIAGO, MONTEVIDEO]
      - name: "Hiding ARM"
        color: purple
        words: [PHARMACY, GARMENT, MARMALADE, KARMA]
  - id: 26
    groups:
      - name: "Give a pull"
        color: yellow
        words: [TUG, YANK, HAUL, DRAG]
      - name: "Working boats"
        color: green
        words: [FERRY, BARGE, TRAWLER, DREDGER]
      - name: "On a Jamaican menu"
        color: blue
        words: [JERK, ACKEE, PATTY, CALLALOO]
      - name: "Homophones of recipe verbs"
        color: purple
        words: [NEED, GREAT, PEAL, PAIR]
  - id: 27
    groups:
      - name: "Crockery"
        color: yellow
        words: [PLATE, BOWL, SAUCER, TUREEN]
      - name: "Juicy gossip"
        color: green
        words: [DISH, DIRT, TEA, BUZZ]
      - name: "Haircuts"
        color: blue
        words: [BOB, PIXIE, MULLET, SHAG]
      - name: "___ dust"
        color: purple
        words: [SAW, STAR, GOLD, COAL]
  - id: 28
    groups:
      - name: "Cheeses"
        color: yellow
        words: [BRIE, GOUDA, FETA, CHEDDAR]
      - name: "Cash, informally"
        color: green
        words: [DOUGH, BREAD, MOOLAH, LOOT]
      - name: "Lifting machines"
        color: blue
        words: [JACK, WINCH, CRANE, HOIST]
      - name: "Starting with a kitchen vessel"
        color: purple
        words: [PANTHER, POTION, WOKEN, CUPID]
  - id: 29
    groups:
      - name: "Leave the ground"
        color: yellow
        words: [LEAP, BOUND, HOP, VAULT]
      - name: "Burial places"
        color: green
        words: [CRYPT, TOMB, CATACOMB, BARROW]
      - name: "Used to make a mattress"
        color: blue
        words: [SPRING, FOAM, TICKING, BATTING]
      - name: "___ bomb"
        color: purple
        words: [BATH, PHOTO, CHERRY, TIME]
  - id: 30
    groups:
      - name: "Parts of the eye"
        color: yellow
        words: [RETINA, CORNEA, PUPIL, IRIS]
      - name: "One who is learning"
        color: green
        words: [STUDENT, APPRENTICE, TRAINEE, DISCIPLE]
      - name: "Grown from bulbs"
        color: blue
        words: [TULIP, ONION, DAFFODIL, HYACINTH]
      - name: "Hiding EGG"
        color: purple
        words: [BEGGAR, REGGAE, LEGGINGS, ARPEGGIO]
  - id: 31
    groups:
      - name: "Coffee orders"
        color: yellow
        words: [LATTE, MOCHA, ESPRESSO, CORTADO]
      - name: "Browns on a paint chart"
        color: green
        words: [TAN, TAUPE, SEPIA, UMBER]
      - name: "Trigonometric abbreviations"
        color: blue
        words: [SIN, COS, SEC, COT]
      - name: "Baby ___"
        color: purple
        words: [GRAND, BOOM, TOOTH, SHOWER]
  - id: 32
    groups:
      - name: "Pieces of jewelry"
        color: yellow
        words: [RING, BROOCH, ANKLET, BANGLE]
      - name: "Captivate"
        color: green
        words: [CHARM, ENCHANT, BEWITCH, ENTRANCE]
      - name: "Parts of a doorway"
        color: blue
        words: [JAMB, LINTEL, THRESHOLD, TRANSOM]
      - name: "___bell"
        color: purple
        words: [DUMB, KETTLE, DOOR, BLUE]
  - id: 33
    groups:
      - name: "Sausages"
        color: yellow
        words: [CHORIZO, SALAMI, BRATWURST, KIELBASA]
      - name: "Fruit spreads"
        color: green
        words: [JELLY, MARMALADE, CURD, CONSERVE]
      - name: "Great song, informally"
        color: blue
        words: [BANGER, BOP, JAM, ANTHEM]
      - name: "___ belt"
        color: purple
        words: [SEAT, BLACK, CONVEYOR, RUST]
  - id: 34
    groups:
      - name: "Muscles"
        color: yellow
        words: [BICEPS, DELTOID, TRAPEZIUS, HAMSTRING]
      - name: "Hold back"
        color: green
        words: [HAMPER, HOBBLE, IMPEDE, THWART]
      - name: "Traditionally made of wicker"
        color: blue
        words: [BASKET, CREEL, BASSINET, PANNIER]
      - name: "Vegetables with one letter changed"
        color: purple
        words: [UNION, PARROT, GAELIC, RAVISH]
  - id: 35
    groups:
      - name: "Bodyweight exercises"
        color: yellow
        words: [SQUAT, PLANK, LUNGE, BURPEE]
      - name: "Not a thing"
        color: green
        words: [ZILCH, NADA, ZIP, NIL]
      - name: "Coat fastenings"
        color: blue
        words: [BUTTON, SNAP, TOGGLE, FROG]
      - name: "Starting with an organ"
        color: purple
        words: [LIVERPOOL, HEARTH, COLONEL, SKINK]
  - id: 36
    groups:
      - name: "Soups"
        color: yellow
        words: [BISQUE, CHOWDER, MINESTRONE, BORSCHT]
      - name: "Dwell anxiously"
        color: green
        words: [STEW, BROOD, AGONIZE, WORRY]
      - name: "Found on a guitar"
        color: blue
        words: [FRET, NUT, SADDLE, PICKUP]
      - name: "___ exchange"
        color: purple
        words: [STOCK, GIFT, FOREIGN, PRISONER]
  - id: 37
    groups:
      - name: "Outerwear for bad weather"
        color: yellow
        words: [PARKA, ANORAK, TRENCH, PONCHO]
      - name: "Channels in the ground"
        color: green
        words: [DITCH, FURROW, MOAT, GULLY]
      - name: "Leave in the lurch"
        color: blue
        words: [DESERT, MAROON, STRAND, JILT]
      - name: "Desserts missing one letter"
        color: purple
        words: [MOUSE, RIFLE, FAN, TORE]
  - id: 38
    groups:
      - name: "Citrus fruits"
        color: yellow
        words: [LIME, ORANGE, POMELO, TANGERINE]
      - name: "Big disappointment"
        color: green
        words: [LEMON, DUD, FLOP, BUST]
      - name: "Texas hold 'em terms"
        color: blue
        words: [RIVER, TURN, BLIND, KICKER]
      - name: "Cold ___"
        color: purple
        words: [TURKEY, FEET, SHOULDER, SNAP]
  - id: 39
    groups:
      - name: "Window coverings"
        color: yellow
        words: [BLIND, CURTAIN, SHUTTER, DRAPE]
      - name: "Variety of a color"
        color: green
        words: [SHADE, HUE, TINT, TONE]
      - name: "Parts of a digital camera"
        color: blue
        words: [LENS, FLASH, VIEWFINDER, SENSOR]
      - name: "___ date"
        color: purple
        words: [EXPIRATION, DOUBLE, DUE, PLAY]
  - id: 40
    groups:
      - name: "Move stealthily"
        color: yellow
        words: [CREEP, SNEAK, TIPTOE, SLINK]
      - name: "Take without paying"
        color: green
        words: [LIFT, PILFER, FILCH, POCKET]
      - name: "Actions at a card terminal"
        color: blue
        words: [SWIPE, TAP, INSERT, SIGN]
      - name: "Bean___"
        color: purple
        words: [STALK, BAG, POLE, SPROUT]
  - id: 41
    groups:
      - name: "On the spice rack"
        color: yellow
        words: [CUMIN, NUTMEG, CLOVE, TURMERIC]
      - name: "Move in a struggling way"
        color: green
        words: [WRITHE, THRASH, SQUIRM, FLOUNDER]
      - name: "Medieval weapons"
        color: blue
        words: [MACE, FLAIL, LANCE, HALBERD]
      - name: "Ending with a fish"
        color: purple
        words: [CONSOLE, KNEEL, BETRAY, HANDSHAKE]
  - id: 42
    groups:
      - name: "Parts of the foot"
        color: yellow
        words: [HEEL, ARCH, SOLE, INSTEP]
      - name: "One and only"
        color: green
        words: [LONE, SINGLE, UNIQUE, SOLITARY]
      - name: "Said to a trained dog"
        color: blue
        words: [SIT, STAY, FETCH, DOWN]
      - name: "___ cream"
        color: purple
        words: [ICE, SOUR, SHAVING, CLOTTED]
  - id: 43
    groups:
      - name: "On the shower shelf"
        color: yellow
        words: [SOAP, SHAMPOO, LOOFAH, RAZOR]
      - name: "Television genres"
        color: green
        words: [SITCOM, DRAMA, NEWS, REALITY]
      - name: "Features of a rooster"
        color: blue
        words: [COMB, WATTLE, SPUR, HACKLE]
      - name: "Air___"
        color: purple
        words: [BRUSH, LOCK, PORT, TIGHT]
  - id: 44
    groups:
      - name: "Preserve food"
        color: yellow
        words: [PICKLE, SMOKE, CAN, SALT]
      - name: "Something that makes you better"
        color: green
        words: [CURE, ANTIDOTE, ELIXIR, TONIC]
      - name: "Predicament"
        color: blue
        words: [BIND, QUANDARY, SCRAPE, PLIGHT]
      - name: "Condiments with the first letter changed"
        color: purple
        words: [CUSTARD, BALSA, DELISH, MONEY]
  - id: 45
    groups:
      - name: "Trousers"
        color: yellow
        words: [JEANS, CHINOS, SLACKS, CORDS]
      - name: "Does nothing much"
        color: green
        words: [IDLES, LOAFS, LOUNGES, LAZES]
      - name: "Entrants at a dog show"
        color: blue
        words: [BOXERS, POINTERS, SETTERS, PUGS]
      - name: "Anagrams of kitchenware"
        color: purple
        words: [STOP, NAPS, SMUG, BLOWS]
  - id: 46
    groups:
      - name: "Festive gathering"
        color: yellow
        words: [BASH, BALL, SHINDIG, SOIREE]
      - name: "Apple varieties"
        color: green
        words: [GALA, FUJI, BRAEBURN, HONEYCRISP]
      - name: "Volcanoes"
        color: blue
        words: [ETNA, VESUVIUS, KRAKATOA, PINATUBO]
      - name: "Hiding ACHE"
        color: purple
        words: [TEACHER, MACHETE, BACHELOR, SACHET]
  - id: 47
    groups:
      - name: "Reduce to a pulp"
        color: yellow
        words: [SQUASH, CRUSH, PUREE, POUND]
      - name: "Terms of endearment"
        color: green
        words: [HONEY, SUGAR, DARLING, DEAR]
      - name: "Members of the gourd family"
        color: blue
        words: [PUMPKIN, ZUCCHINI, CUCUMBER, MELON]
      - name: "___ candy"
        color: purple
        words: [EYE, COTTON, ARM, ROCK]
  - id: 48
    groups:
      - name: "Forms of medicine"
        color: yellow
        words: [TABLET, CAPSULE, SYRUP, LOZENGE]
      - name: "Home electronics"
        color: green
        words: [LAPTOP, PHONE, CONSOLE, ROUTER]
      - name: "Woodworking tools"
        color: blue
        words: [PLANE, CHISEL, LATHE, RASP]
      - name: "Starting with a piece of furniture"
        color: purple
        words: [BEDLAM, COTTAGE, CRIBBAGE, PEWTER]
  - id: 49
    groups:
      - name: "Carry a load"
        color: yellow
        words: [LUG, TOTE, SCHLEP, BEAR]
      - name: "Put up with"
        color: green
        words: [STOMACH, ABIDE, BROOK, ENDURE]
      - name: "Cuts of beef"
        color: blue
        words: [CHUCK, FLANK, BRISKET, SHANK]
      - name: "___ blade"
        color: purple
        words: [SHOULDER, RAZOR, ROLLER, SWITCH]
  - id: 50
    groups:
      - name: "Quake with cold or fear"
        color: yellow
        words: [SHIVER, TREMBLE, SHUDDER, QUIVER]
      - name: "Soda fountain orders"
        color: green
        words: [SHAKE, MALT, FLOAT, COLA]
      - name: "Archery equipment"
        color: blue
        words: [ARROW, BOW, TARGET, BRACER]
      - name: "Ways to move when S is added in front"
        color: purple
        words: [TROLL, PRINT, KIP, CAMPER]
