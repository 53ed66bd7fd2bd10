"""Quality diversity on the sphere and the arm, beside pyribs and QDax."""
