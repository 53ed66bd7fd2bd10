<?xml version="1.0" encoding="UTF-8"?>
<!-- The Brusselator of Prigogine and Lefever (1968). -->
<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4">
  <model id="brusselator">
    <listOfCompartments>
      <compartment id="vessel" size="1"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="X" compartment="vessel" initialConcentration="1"/>
      <species id="Y" compartment="vessel" initialConcentration="1"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="feed" value="1"/>
      <parameter id="conversion" value="2"/>
      <parameter id="autocatalysis" value="1"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="inflow" reversible="false">
        <listOfProducts>
          <speciesReference species="X" stoichiometry="1"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <ci>feed</ci>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="converting" reversible="false">
        <listOfReactants>
          <speciesReference species="X" stoichiometry="1"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="Y" stoichiometry="1"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>conversion</ci><ci>X</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="growing" reversible="false">
        <listOfReactants>
          <speciesReference species="X" stoichiometry="2"/>
          <speciesReference species="Y" stoichiometry="1"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="X" stoichiometry="3"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>autocatalysis</ci><ci>X</ci><ci>X</ci><ci>Y</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="outflow" reversible="false">
        <listOfReactants>
          <speciesReference species="X" stoichiometry="1"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>rate</ci><ci>X</ci></apply>
          </math>
          <listOfParameters>
            <parameter id="rate" value="1"/>
          </listOfParameters>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
