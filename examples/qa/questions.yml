# Model-written. `right` and `wrong` are model-labelled answers, for testing the judge.
- question: What is the capital of Australia?
  reference: Canberra
  right: It is Canberra, not Sydney.
  wrong: It is Sydney, not Canberra.
- question: Which gas makes up most of Earth's air?
  reference: Nitrogen
  right: N2, at about 78%.
  wrong: Oxygen.
- question: How many sides has a dodecagon?
  reference: Twelve
  right: A dozen.
  wrong: Twenty.
- question: Which planet is closest to the Sun?
  reference: Mercury
  right: The planet Mercury.
  wrong: Venus, the hottest one.
- question: Who wrote Frankenstein?
  reference: Mary Shelley
  right: Mary Wollstonecraft Shelley.
  wrong: Percy Shelley.
- question: At what temperature does water freeze at sea level?
  reference: 0 degrees Celsius
  right: 32 degrees Fahrenheit.
  wrong: 0 degrees Fahrenheit.
- question: Which organ makes insulin?
  reference: The pancreas
  right: Beta cells in the pancreas.
  wrong: The liver.
- question: What does HTTP status 404 mean?
  reference: The resource was not found
  right: The server has nothing at that address.
  wrong: The server refuses access to the resource.
- question: Which is the largest ocean?
  reference: The Pacific
  right: The Pacific Ocean.
  wrong: The Atlantic, just ahead of the Pacific.
- question: What is the square root of 169?
  reference: Thirteen
  right: It is 13.
  wrong: It is 14.
- question: Why does the Moon shine?
  reference: It reflects sunlight
  right: Light from the Sun bounces off it.
  wrong: Its hot surface glows.
- question: Which language is most spoken in Brazil?
  reference: Portuguese
  right: Brazilian Portuguese.
  wrong: Spanish.
