# Original puzzles, model-written.
puzzles:
  - id: 51
    groups:
      - name: "Young animals"
        color: yellow
        words: [CUB, FOAL, PIGLET, DUCKLING]
      - name: "Kinds of leather"
        color: green
        words: [CALF, SUEDE, PATENT, NUBUCK]
      - name: "Poke fun at"
        color: blue
        words: [KID, RIB, RAZZ, NEEDLE]
      - name: "___fish"
        color: purple
        words: [CAT, SWORD, JELLY, LION]
  - id: 52
    groups:
      - name: "Enormous"
        color: yellow
        words: [HUGE, VAST, IMMENSE, COLOSSAL]
      - name: "Extinct Ice Age mammals"
        color: green
        words: [MAMMOTH, MASTODON, DIRE WOLF, CAVE BEAR]
      - name: "Moons of Saturn"
        color: blue
        words: [TITAN, RHEA, MIMAS, ENCELADUS]
      - name: "Hiding a bird"
        color: purple
        words: [LEMUR, GROWL, STERNUM, MICROWAVE]
  - id: 53
    groups:
      - name: "Precipitation"
        color: yellow
        words: [RAIN, SNOW, SLEET, DRIZZLE]
      - name: "Praise highly"
        color: green
        words: [HAIL, LAUD, EXTOL, ACCLAIM]
      - name: "Events before a wedding"
        color: blue
        words: [SHOWER, PROPOSAL, REHEARSAL, FITTING]
      - name: "___house"
        color: purple
        words: [LIGHT, GREEN, POWER, WARE]
  - id: 54
    groups:
      - name: "Trees"
        color: yellow
        words: [BIRCH, MAPLE, SPRUCE, WILLOW]
      - name: "Yearn"
        color: green
        words: [PINE, LONG, ACHE, HANKER]
      - name: "Thrown out by a volcano"
        color: blue
        words: [ASH, LAVA, PUMICE, STEAM]
      - name: "Homophones of trees"
        color: purple
        words: [BEACH, YOU, FUR, PLAIN]
  - id: 55
    groups:
      - name: "Harsh to the touch"
        color: yellow
        words: [COARSE, SCRATCHY, BRISTLY, ABRASIVE]
      - name: "Inexperienced"
        color: green
        words: [RAW, CALLOW, NAIVE, GREEN]
      - name: "Artist's first attempt"
        color: blue
        words: [ROUGH, SKETCH, DRAFT, STUDY]
      - name: "___ horn"
        color: purple
        words: [FOG, SHOE, FRENCH, BULL]
  - id: 56
    groups:
      - name: "Planets"
        color: yellow
        words: [VENUS, NEPTUNE, URANUS, JUPITER]
      - name: "Metallic elements"
        color: green
        words: [MERCURY, ZINC, COBALT, NICKEL]
      - name: "Inside a British plug"
        color: blue
        words: [EARTH, LIVE, NEUTRAL, FUSE]
      - name: "Anagrams of things in the night sky"
        color: purple
        words: [REMOTE, MONO, RATS, UNABLE]
  - id: 57
    groups:
      - name: "Garden flowers"
        color: yellow
        words: [TULIP, DAISY, PEONY, DAHLIA]
      - name: "Went up"
        color: green
        words: [ROSE, CLIMBED, SOARED, MOUNTED]
      - name: "Structures in the eye"
        color: blue
        words: [IRIS, RETINA, FOVEA, SCLERA]
      - name: "Ending in a part of the face"
        color: purple
        words: [PAPERCLIP, URCHIN, DIAGNOSE, PLYMOUTH]
  - id: 58
    groups:
      - name: "Keep on at"
        color: yellow
        words: [BADGER, HOUND, NAG, HARASS]
      - name: "Burrowing mammals"
        color: green
        words: [GOPHER, MARMOT, WOMBAT, AARDVARK]
      - name: "SI base units"
        color: blue
        words: [MOLE, SECOND, KELVIN, CANDELA]
      - name: "___ hand"
        color: purple
        words: [FARM, BACK, SHORT, UPPER]
  - id: 59
    groups:
      - name: "Bodies of water"
        color: yellow
        words: [LAKE, POND, LAGOON, GULF]
      - name: "Well reasoned"
        color: green
        words: [SOUND, VALID, COGENT, LOGICAL]
      - name: "Recess in a room"
        color: blue
        words: [BAY, ALCOVE, NICHE, NOOK]
      - name: "Rivers with the first letter changed"
        color: purple
        words: [MILE, SHAMES, RANGES, FIBER]
  - id: 60
    groups:
      - name: "Very small"
        color: yellow
        words: [TEENY, MINUSCULE, MICROSCOPIC, PUNY]
      - name: "Lengths of time"
        color: green
        words: [MINUTE, HOUR, DECADE, FORTNIGHT]
      - name: "Kinds of star"
        color: blue
        words: [DWARF, GIANT, NEUTRON, BINARY]
      - name: "Homophones of pronouns"
        color: purple
        words: [WEE, EWE, HYMN, EYE]
  - id: 61
    groups:
      - name: "Get out of the way of"
        color: yellow
        words: [DUCK, DODGE, EVADE, SIDESTEP]
      - name: "Grumble"
        color: green
        words: [GROUSE, CARP, GRIPE, BELLYACHE]
      - name: "Game birds"
        color: blue
        words: [PHEASANT, PARTRIDGE, WOODCOCK, PTARMIGAN]
      - name: "Starting with a fish"
        color: purple
        words: [CODEX, GARLIC, TUNABLE, BASSOON]
  - id: 62
    groups:
      - name: "Clouds"
        color: yellow
        words: [CIRRUS, STRATUS, CUMULUS, NIMBUS]
      - name: "Surrounding shine"
        color: green
        words: [HALO, AURA, GLOW, RADIANCE]
      - name: "Layers of the sun"
        color: blue
        words: [CORONA, CORE, PHOTOSPHERE, CONVECTION ZONE]
      - name: "___light"
        color: purple
        words: [LIME, SPOT, MOON, GAS]
  - id: 63
    groups:
      - name: "Plants with scented leaves"
        color: yellow
        words: [ROSEMARY, LEMONGRASS, OREGANO, TARRAGON]
      - name: "Greens on a paint chart"
        color: green
        words: [SAGE, FOREST, JADE, KELLY]
      - name: "As good as new"
        color: blue
        words: [MINT, PRISTINE, UNUSED, IMMACULATE]
      - name: "Homophones of things grown in a kitchen garden"
        color: purple
        words: [TIME, LEAK, CHILLY, BEAT]
  - id: 64
    groups:
      - name: "Wild cats"
        color: yellow
        words: [OCELOT, TIGER, LEOPARD, CHEETAH]
      - name: "Official order"
        color: green
        words: [EDICT, DECREE, MANDATE, WRIT]
      - name: "Car makers"
        color: blue
        words: [JAGUAR, LOTUS, FIAT, LINCOLN]
      - name: "___ lily"
        color: purple
        words: [WATER, CALLA, EASTER, DAY]
  - id: 65
    groups:
      - name: "Like glue"
        color: yellow
        words: [GUMMY, VISCOUS, ADHESIVE, GOOEY]
      - name: "In poor taste"
        color: green
        words: [TACKY, GAUDY, GARISH, KITSCHY]
      - name: "Humid, as weather"
        color: blue
        words: [MUGGY, CLOSE, SULTRY, STICKY]
      - name: "An animal plus Y"
        color: purple
        words: [FISHY, FOXY, COCKY, BULLY]
  - id: 66
    groups:
      - name: "Parts of a tree"
        color: yellow
        words: [BOUGH, TWIG, ROOT, LEAF]
      - name: "Noises from a dog"
        color: green
        words: [BARK, YAP, SNARL, WHINE]
      - name: "Car parts with different names in Britain"
        color: blue
        words: [TRUNK, HOOD, FENDER, MUFFLER]
      - name: "___hole"
        color: purple
        words: [KNOT, LOOP, PIGEON, POT]
  - id: 67
    groups:
      - name: "High ground"
        color: yellow
        words: [HILL, MESA, RIDGE, KNOLL]
      - name: "Deceive"
        color: green
        words: [BLUFF, DUPE, HOODWINK, CON]
      - name: "Stop making progress"
        color: blue
        words: [PLATEAU, STALL, STAGNATE, FLATLINE]
      - name: "Hiding a mountain range"
        color: purple
        words: [SCALPS, PLURALS, GRANDEST, AT LAST]
  - id: 68
    groups:
      - name: "Lab glassware"
        color: yellow
        words: [BEAKER, FLASK, PIPETTE, TEST TUBE]
      - name: "Sharp reply"
        color: green
        words: [RETORT, COMEBACK, RIPOSTE, REJOINDER]
      - name: "Muppets"
        color: blue
        words: [GONZO, ANIMAL, SCOOTER, KERMIT]
      - name: "Starting with a part of a bird"
        color: purple
        words: [WINGDING, BILLION, TAILOR, CRESTFALLEN]
  - id: 69
    groups:
      - name: "Insects"
        color: yellow
        words: [EARWIG, WASP, MOTH, APHID]
      - name: "Ball sports"
        color: green
        words: [CRICKET, SQUASH, LACROSSE, RUGBY]
      - name: "Volkswagen models"
        color: blue
        words: [BEETLE, POLO, JETTA, PASSAT]
      - name: "___fly"
        color: purple
        words: [MAY, DAMSEL, GAD, FRUIT]
  - id: 70
    groups:
      - name: "Rush of wind"
        color: yellow
        words: [GALE, GUST, SQUALL, BLAST]
      - name: "A lot of fun"
        color: green
        words: [BALL, HOOT, RIOT, GAS]
      - name: "Named regional winds"
        color: blue
        words: [CHINOOK, MISTRAL, SIROCCO, SANTA ANA]
      - name: "Homophones of weather words"
        color: purple
        words: [REIGN, HALE, MISSED, DUE]
  - id: 71
    groups:
      - name: "South American countries"
        color: yellow
        words: [PERU, BOLIVIA, URUGUAY, GUYANA]
      - name: "Famous canals"
        color: green
        words: [PANAMA, SUEZ, ERIE, KIEL]
      - name: "Terry Gilliam films"
        color: blue
        words: [BRAZIL, TIME BANDITS, JABBERWOCKY, TIDELAND]
      - name: "Anagrams of countries"
        color: purple
        words: [CHAIN, PLANE, REGALIA, ENEMY]
  - id: 72
    groups:
      - name: "Soft and fluffy"
        color: yellow
        words: [FLEECY, DOWNY, PLUSH, FURRY]
      - name: "Ill-defined"
        color: green
        words: [FUZZY, VAGUE, HAZY, WOOLLY]
      - name: "Fraught with danger"
        color: blue
        words: [HAIRY, DICEY, RISKY, PERILOUS]
      - name: "Fabrics with the first letter changed"
        color: purple
        words: [LATIN, MILK, PYLON, BELT]
  - id: 73
    groups:
      - name: "Marine mammals"
        color: yellow
        words: [WALRUS, DUGONG, MANATEE, SEA OTTER]
      - name: "Make watertight"
        color: green
        words: [SEAL, PLUG, CAULK, STOP UP]
      - name: "Kinds of whale"
        color: blue
        words: [RIGHT, FIN, BLUE, HUMPBACK]
      - name: "Homophones of sea creatures"
        color: purple
        words: [WAIL, MUSCLE, SOUL, PLACE]
  - id: 74
    groups:
      - name: "Bones"
        color: yellow
        words: [FEMUR, TIBIA, SCAPULA, CLAVICLE]
      - name: "Circle geometry terms"
        color: green
        words: [RADIUS, CHORD, ARC, SECTOR]
      - name: "Blacksmith's equipment"
        color: blue
        words: [ANVIL, HAMMER, TONGS, BELLOWS]
      - name: "Hiding HIP"
        color: purple
        words: [WHIPPET, CHIPMUNK, ARCHIPELAGO, SHIPYARD]
  - id: 75
    groups:
      - name: "Kinds of rock"
        color: yellow
        words: [GRANITE, BASALT, SHALE, GNEISS]
      - name: "List of candidates or players"
        color: green
        words: [SLATE, ROSTER, LINEUP, TICKET]
      - name: "Cakes"
        color: blue
        words: [MARBLE, SPONGE, POUND, CHIFFON]
      - name: "Hiding LAVA"
        color: purple
        words: [BALACLAVA, BAKLAVA, LAVATORY, BRATISLAVA]
  - id: 76
    groups:
      - name: "Venomous snakes"
        color: yellow
        words: [COBRA, MAMBA, VIPER, KRAIT]
      - name: "Worn around the neck"
        color: green
        words: [BOA, ASCOT, CHOKER, LEI]
      - name: "Programming languages"
        color: blue
        words: [PYTHON, RUST, SWIFT, JULIA]
      - name: "Ending in a snake"
        color: purple
        words: [GRASP, BLADDER, JERBOA, TRACER]
  - id: 77
    groups:
      - name: "Quick"
        color: yellow
        words: [FAST, RAPID, SPEEDY, BRISK]
      - name: "Small birds"
        color: green
        words: [SWIFT, MARTIN, WREN, FINCH]
      - name: "Ships sailing together"
        color: blue
        words: [FLEET, ARMADA, FLOTILLA, CONVOY]
      - name: "___ food"
        color: purple
        words: [JUNK, SOUL, COMFORT, FINGER]
  - id: 78
    groups:
      - name: "Clothing fasteners"
        color: yellow
        words: [BUTTON, ZIPPER, SNAP, BUCKLE]
      - name: "Edible mushrooms"
        color: green
        words: [MOREL, PORCINI, SHIITAKE, CHANTERELLE]
      - name: "Bivalves"
        color: blue
        words: [OYSTER, CLAM, SCALLOP, COCKLE]
      - name: "Ginger ___"
        color: purple
        words: [BREAD, ALE, ROOT, ROGERS]
  - id: 79
    groups:
      - name: "Given color"
        color: yellow
        words: [DYED, TINTED, STAINED, PIGMENTED]
      - name: "Biomes"
        color: green
        words: [DESERT, TUNDRA, TAIGA, SAVANNA]
      - name: "Deserts by name"
        color: blue
        words: [GOBI, NAMIB, ATACAMA, PAINTED]
      - name: "Hiding THAR"
        color: purple
        words: [LETHARGY, CATHARSIS, LOTHARIO, KATHARINE]
  - id: 80
    groups:
      - name: "Thin"
        color: yellow
        words: [SLENDER, SLIM, SKINNY, LANKY]
      - name: "Offensive remark"
        color: green
        words: [SLIGHT, INSULT, AFFRONT, PUT-DOWN]
      - name: "Tilt to one side"
        color: blue
        words: [LEAN, LIST, TIP, CANT]
      - name: "Pronoun contractions without the apostrophe"
        color: purple
        words: [SHELL, WERE, WELL, SHED]
  - id: 81
    groups:
      - name: "Part of a city"
        color: yellow
        words: [QUARTER, DISTRICT, WARD, PRECINCT]
      - name: "Phases of the moon"
        color: green
        words: [FULL, NEW, CRESCENT, GIBBOUS]
      - name: "Space telescopes"
        color: blue
        words: [HUBBLE, WEBB, KEPLER, SPITZER]
      - name: "Half ___"
        color: purple
        words: [NELSON, PIPE, MAST, BAKED]
  - id: 82
    groups:
      - name: "Groups of animals"
        color: yellow
        words: [HERD, FLOCK, SWARM, POD]
      - name: "Give lessons to"
        color: green
        words: [SCHOOL, TRAIN, COACH, TUTOR]
      - name: "Deadly sins"
        color: blue
        words: [PRIDE, SLOTH, ENVY, WRATH]
      - name: "Animals spelled backward"
        color: purple
        words: [REED, FLOW, TANG, TAR]
  - id: 83
    groups:
      - name: "Parts of a flower"
        color: yellow
        words: [PETAL, SEPAL, STAMEN, ANTHER]
      - name: "Mark of disgrace"
        color: green
        words: [STIGMA, SHAME, TAINT, DISHONOR]
      - name: "Flair"
        color: blue
        words: [STYLE, PANACHE, ELAN, VERVE]
      - name: "Hiding a flower"
        color: purple
        words: [DISASTER, MOROSE, IRISH, INVIOLATE]
  - id: 84
    groups:
      - name: "Subatomic particles"
        color: yellow
        words: [PROTON, ELECTRON, MUON, NEUTRINO]
      - name: "Soft cheeses"
        color: green
        words: [QUARK, BRIE, RICOTTA, MASCARPONE]
      - name: "Flavors of quark"
        color: blue
        words: [CHARM, STRANGE, TOP, BOTTOM]
      - name: "___ hat"
        color: purple
        words: [HARD, OLD, PARTY, BUCKET]
  - id: 85
    groups:
      - name: "Dog breeds"
        color: yellow
        words: [BEAGLE, POODLE, PUG, DALMATIAN]
      - name: "Hoarse"
        color: green
        words: [HUSKY, GRAVELLY, RASPY, THROATY]
      - name: "Historic ships"
        color: blue
        words: [ENDURANCE, BOUNTY, MAYFLOWER, VICTORY]
      - name: "Starting with a command to a dog"
        color: purple
        words: [SITCOM, STAYCATION, COMET, DOWNPOUR]
  - id: 86
    groups:
      - name: "Heavy"
        color: yellow
        words: [HEFTY, WEIGHTY, LEADEN, PONDEROUS]
      - name: "Slow on the uptake"
        color: green
        words: [DENSE, THICK, DIM, OBTUSE]
      - name: "Kinds of angle"
        color: blue
        words: [ACUTE, RIGHT, REFLEX, STRAIGHT]
      - name: "Starting with a metal"
        color: purple
        words: [TINGLE, IRONY, GOLDFINCH, BRASSERIE]
  - id: 87
    groups:
      - name: "Wander"
        color: yellow
        words: [MEANDER, ROAM, RAMBLE, DRIFT]
      - name: "Parts of a river"
        color: green
        words: [MOUTH, BANK, BED, SOURCE]
      - name: "NATO alphabet letters"
        color: blue
        words: [DELTA, SIERRA, LIMA, QUEBEC]
      - name: "Homophones of world capitals"
        color: purple
        words: [SOLE, BURN, KETO, CHIRO]
  - id: 88
    groups:
      - name: "Used on the stovetop"
        color: yellow
        words: [WOK, SKILLET, SAUCEPAN, STOCKPOT]
      - name: "Lettuces"
        color: green
        words: [ICEBERG, ROMAINE, BIBB, LITTLE GEM]
      - name: "Landforms left by a glacier"
        color: blue
        words: [KETTLE, MORAINE, DRUMLIN, ESKER]
      - name: "___ ice"
        color: purple
        words: [DRY, BLACK, THIN, PACK]
  - id: 89
    groups:
      - name: "Reflecting light"
        color: yellow
        words: [GLOSSY, LUSTROUS, GLEAMING, SHINY]
      - name: "Quick-witted"
        color: green
        words: [BRIGHT, BRILLIANT, SHARP, ASTUTE]
      - name: "Symbols in sheet music"
        color: blue
        words: [FLAT, NATURAL, REST, CLEF]
      - name: "Pronounced differently when capitalized"
        color: purple
        words: [POLISH, NICE, READING, TANGIER]
  - id: 90
    groups:
      - name: "Farm animals"
        color: yellow
        words: [GOAT, SHEEP, PIG, DONKEY]
      - name: "Intimidate"
        color: green
        words: [COW, DAUNT, BROWBEAT, UNNERVE]
      - name: "Computer hardware abbreviations"
        color: blue
        words: [RAM, CPU, SSD, USB]
      - name: "Homophones of animal noises"
        color: purple
        words: [NAY, BAH, MU, CHEAP]
  - id: 91
    groups:
      - name: "Constellations"
        color: yellow
        words: [PEGASUS, GEMINI, URSA MAJOR, HERCULES]
      - name: "US state capitals"
        color: green
        words: [PHOENIX, AUSTIN, BISMARCK, BOISE]
      - name: "First names in Harry Potter"
        color: blue
        words: [DRACO, SIRIUS, LUNA, BELLATRIX]
      - name: "Starting with a body in the solar system"
        color: purple
        words: [MARSUPIAL, PLUTOCRAT, SATURNINE, SUNDAE]
  - id: 92
    groups:
      - name: "Cereal crops"
        color: yellow
        words: [WHEAT, BARLEY, MILLET, SORGHUM]
      - name: "Foot complaints"
        color: green
        words: [CORN, BUNION, BLISTER, CALLUS]
      - name: "US universities"
        color: blue
        words: [RICE, DUKE, BROWN, TEMPLE]
      - name: "Homophones of grains and grain products"
        color: purple
        words: [WRY, MAZE, FLOWER, SERIAL]
  - id: 93
    groups:
      - name: "Smooth to the touch"
        color: yellow
        words: [SILKY, SLEEK, SATINY, VELVETY]
      - name: "Smooth-talking"
        color: green
        words: [GLIB, SMARMY, SUAVE, UNCTUOUS]
      - name: "With the scores tied"
        color: blue
        words: [EVEN, LEVEL, SQUARE, DRAWN]
      - name: "Palindromes"
        color: purple
        words: [KAYAK, ROTOR, MINIM, TENET]
  - id: 94
    groups:
      - name: "Prickly plants"
        color: yellow
        words: [CACTUS, THISTLE, BRAMBLE, GORSE]
      - name: "Irritate"
        color: green
        words: [NETTLE, IRK, RILE, VEX]
      - name: "Rock and roll pioneers"
        color: blue
        words: [HOLLY, BERRY, DOMINO, PRESLEY]
      - name: "___ leaf"
        color: purple
        words: [BAY, GOLD, FIG, LOOSE]
  - id: 95
    groups:
      - name: "Printed on a map"
        color: yellow
        words: [LEGEND, SCALE, COMPASS ROSE, GRID]
      - name: "Small islands"
        color: green
        words: [KEY, ISLET, ATOLL, SKERRY]
      - name: "Fish anatomy"
        color: blue
        words: [GILL, FIN, SWIM BLADDER, LATERAL LINE]
      - name: "Anagrams of islands"
        color: purple
        words: [BAIL, ERECT, ABLE, TRAUMAS]
  - id: 96
    groups:
      - name: "Excellent"
        color: yellow
        words: [SUPERB, TERRIFIC, FIRST-RATE, SPLENDID]
      - name: "In good spirits"
        color: green
        words: [JOVIAL, SUNNY, MERRY, CHIPPER]
      - name: "Relating to a heavenly body"
        color: blue
        words: [STELLAR, LUNAR, SOLAR, MARTIAN]
      - name: "___ gravity"
        color: purple
        words: [ZERO, SPECIFIC, MICRO, ANTI]
  - id: 97
    groups:
      - name: "Primates"
        color: yellow
        words: [BABOON, GIBBON, GORILLA, MACAQUE]
      - name: "Imitate"
        color: green
        words: [APE, PARROT, MIMIC, ECHO]
      - name: "Members of Catholic orders"
        color: blue
        words: [CAPUCHIN, JESUIT, DOMINICAN, TRAPPIST]
      - name: "Ending in a tool"
        color: purple
        words: [MANDRILL, WARSAW, CRAWL, PROFILE]
  - id: 98
    groups:
      - name: "Compel"
        color: yellow
        words: [FORCE, PRESSURE, COERCE, OBLIGE]
      - name: "Quantities in mechanics"
        color: green
        words: [VELOCITY, MOMENTUM, TORQUE, ACCELERATION]
      - name: "Church services"
        color: blue
        words: [MASS, VESPERS, MATINS, EVENSONG]
      - name: "Homophones of SI units"
        color: purple
        words: [JEWEL, HURTS, WHAT, OM]
  - id: 99
    groups:
      - name: "Animal homes"
        color: yellow
        words: [BURROW, LAIR, NEST, HIVE]
      - name: "Put in, as a complaint"
        color: green
        words: [LODGE, FILE, REGISTER, SUBMIT]
      - name: "US chief justices"
        color: blue
        words: [WARREN, BURGER, MARSHALL, JAY]
      - name: "Starting with a place to keep farm animals"
        color: purple
        words: [PENGUIN, STYLUS, COOPER, BARNACLE]
  - id: 100
    groups:
      - name: "Places to draw water"
        color: yellow
        words: [SPRING, WELL, CISTERN, OASIS]
      - name: "Give far too much work"
        color: green
        words: [SWAMP, DELUGE, OVERWHELM, SNOW UNDER]
      - name: "Kinds of tide"
        color: blue
        words: [NEAP, EBB, FLOOD, HIGH]
      - name: "___land"
        color: purple
        words: [WET, HEART, FAIRY, WONDER]
