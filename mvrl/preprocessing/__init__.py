"""From raw views to the matrices that methods work on: encoders, scalers and winsorising."""
