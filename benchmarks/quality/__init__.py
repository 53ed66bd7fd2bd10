"""Quality diversity on the sphere and the arm: scores, speed beside pyribs and QDax, and memory."""
