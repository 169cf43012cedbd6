"""Generation, in the shapes of OpenAI's API."""
