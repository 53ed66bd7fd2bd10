<!-- A Kuka iiwa from its published joint heights, axes and limits. Shapes and masses are our own. -->
<mujoco model="kuka">
  <option timestep="0.02" iterations="1" ls_iterations="4" jacobian="dense">
    <flag eulerdamp="disable"/>
  </option>
  <default>
    <!-- Only the pairs under <contact> collide. The servos' targets keep within the joints' limits. -->
    <geom contype="0" conaffinity="0" type="capsule" density="400" rgba="0.8 0.8 0.85 1"/>
    <joint armature="2.5" limited="false"/>
    <position kp="1000" kv="100" forcerange="-200 200" inheritrange="1"/>
  </default>
  <worldbody>
    <geom name="ground" type="plane" size="5 5 1" pos="0 0 -0.7"/>
    <geom name="table" type="box" size="0.75 0.5 0.025" pos="0.5 0 -0.025" rgba="0.35 0.4 0.45 1"/>
    <!-- A plane collides far more cheaply than a box, and an episode ends before the table's edge. -->
    <geom name="top" type="plane" size="1 1 1" rgba="0 0 0 0"/>
    <geom name="base" fromto="0 0 0.07 0 0 0.1575" size="0.07"/>
    <body name="link_1" pos="0 0 0.1575" gravcomp="1">
      <joint name="joint_1" axis="0 0 1" range="-170 170"/>
      <geom fromto="0 0 0 0 0 0.2025" size="0.06"/>
      <body name="link_2" pos="0 0 0.2025" gravcomp="1">
        <joint name="joint_2" axis="0 1 0" range="-120 120"/>
        <geom fromto="0 0 0 0 0 0.2045" size="0.06"/>
        <body name="link_3" pos="0 0 0.2045" gravcomp="1">
          <joint name="joint_3" axis="0 0 1" range="-170 170"/>
          <geom fromto="0 0 0 0 0 0.2155" size="0.055"/>
          <body name="link_4" pos="0 0 0.2155" gravcomp="1">
            <joint name="joint_4" axis="0 -1 0" range="-120 120"/>
            <geom fromto="0 0 0 0 0 0.1845" size="0.05"/>
            <body name="link_5" pos="0 0 0.1845" gravcomp="1">
              <joint name="joint_5" axis="0 0 1" range="-170 170"/>
              <geom fromto="0 0 0 0 0 0.2155" size="0.045"/>
              <body name="link_6" pos="0 0 0.2155" gravcomp="1">
                <joint name="joint_6" axis="0 1 0" range="-120 120"/>
                <geom name="wrist" type="sphere" size="0.06"/>
                <body name="link_7" pos="0 0 0.081" gravcomp="1">
                  <joint name="joint_7" axis="0 0 1" range="-175 175"/>
                  <geom name="gripper" fromto="0 0 -0.03 0 0 0.205" size="0.03"/>
                  <site name="tip" pos="0 0 0.235"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="cube" pos="0.7 0 0.075">
      <freejoint/>
      <geom name="cube" type="box" size="0.075 0.075 0.075" mass="0.1" rgba="1 0 0 1"/>
    </body>
  </worldbody>
  <contact>
    <pair geom1="top" geom2="cube" friction="1 1 0 0 0"/>
    <pair geom1="gripper" geom2="cube" friction="1 1 0 0 0"/>
    <pair geom1="wrist" geom2="cube" friction="1 1 0 0 0"/>
    <pair geom1="top" geom2="gripper" condim="1"/>
    <pair geom1="top" geom2="wrist" condim="1"/>
  </contact>
  <actuator>
    <position joint="joint_1"/>
    <position joint="joint_2"/>
    <position joint="joint_3"/>
    <position joint="joint_4"/>
    <position joint="joint_5"/>
    <position joint="joint_6"/>
    <position joint="joint_7"/>
  </actuator>
</mujoco>
