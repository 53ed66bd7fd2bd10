"""Any Brax environment, with a policy and an observer, as a system."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import HasBounds, offers
from jaxplore.core.outcome import Outcome, Spec, unpack, with_channels
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.core.system import System
from jaxplore.systems.brax import library
from jaxplore.systems.brax.camera import Camera
from jaxplore.systems.brax.policies import Policy, Sinusoids

Episode = tuple[Array, Any, Array]
"""The number of steps so far, the environment's state, and the sum of the rewards."""

_DIVERGED_SPEED = 1e3  # m/s or rad/s
_CHUNK = 50
_TRAVELLING_JOINTS = 0, 2  # the free and the slide joint, in MuJoCo's mjtJoint


@dataclasses.dataclass(frozen=True)
class Brax(Validated, System):
    """One episode of a Brax environment, on the MJX back end. It needs the extra `brax`.

    The outcome is that of the state in which the episode ended, and its measure `position` is the
    (x, y) of one body. The measure `reward` is the sum of the environment's rewards.
    A simulation that diverges is invalid. Building one starts JAX's devices, so
    call `use_all_cores` first.

    Attributes:
        environment: a registered name, or a `brax.envs.Env` made with `backend="mjx"`.
        policy: the controllers to explore. Their actions in [−1, 1] go to `step` as they are.
        observer: `(env, state) -> image or vector`; a dict of arrays becomes one vector. By
            default, a `Camera` that looks at the start from the side and above.
        body: the name in the model of the body whose position is measured. By default the first;
            or if that only turns in place, as an arm's shoulder does, the last one that it carries.
        position_bounds: `((x_low, x_high), (y_low, y_high))`. With them, runs report coverage.

    Examples:
        >>> system = jx.Brax("reacher")
    """

    environment: Any = setting(
        "halfcheetah", "the name of one of Brax's environments", or_object=True
    )
    policy: Policy = dataclasses.field(default_factory=Sinusoids)
    observer: Callable[[Any, Any], Array] | None = None
    _: dataclasses.KW_ONLY
    episode_steps: int = setting(100, "most steps of the environment in an episode", low=1)
    body: str | None = None
    position_bounds: Any = None

    _counts_energy = False
    """Whether the reward is minus the sum of the squared actions, in place of Brax's own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        library.check(self.env)
        if isinstance(self.policy, type) or not isinstance(self.policy, Policy):
            raise JaxploreError(f"policy must be such as Sinusoids() or MLP(), not {self.policy!r}")
        if self.observer is None:
            object.__setattr__(self, "observer", _overview(self.env.sys))
        if not callable(self.observer):
            raise JaxploreError(f"observer must be a Camera or a function, not {self.observer!r}")
        if self.body not in (None, *self.env.sys.link_names):
            names = ", ".join(filter(None, self.env.sys.link_names))
            raise JaxploreError(f"body must be one of {names}, not {self.body!r}")
        if self.position_bounds is not None:
            object.__setattr__(self, "position_bounds", _box(self.position_bounds))

    @functools.cached_property
    def env(self) -> Any:
        """The Brax environment itself."""
        named = isinstance(self.environment, str)
        return library.environment(self.environment) if named else self.environment

    @functools.cached_property
    def spec(self) -> Spec:
        return Spec(jax.eval_shape(self._observe, self._start_shapes).shape, chunk=_CHUNK)

    def sample(self, key: PRNGKeyArray) -> PyTree:
        senses = sum(leaf.size for leaf in jax.tree.leaves(self._start_shapes.obs))
        return self.policy.sample(key, senses, self.env.action_size)

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        return self.policy.mutate(key, params)

    def clipped(self, params: PyTree) -> PyTree:
        return self.policy.clipped(params) if offers(self.policy, HasBounds) else params

    @property
    def fitnesses(self) -> dict[str, float | None]:
        full_power = -1.0 * self.env.action_size * self.episode_steps
        return {"reward": full_power if self._counts_energy else None}

    def rollout(self, key: PRNGKeyArray, params: PyTree) -> Outcome:
        return self._rollout(key, params, jnp.int32(self.episode_steps))

    def film(self, key: PRNGKeyArray, params: PyTree, count: int) -> Float[Array, "count *shape"]:
        """Observations from the start to the end.

        Each has an episode of its own, in batches like a search's: alone, the physics would round
        otherwise, and a chaotic gait would end elsewhere.
        """
        lengths = np.linspace(0, self.episode_steps, count).astype(np.int32)
        copies = jax.tree.map(lambda leaf: jnp.repeat(leaf[None], count, axis=0), (key, params))
        return Hardware(cpu_chunk=_CHUNK).map(self._rollout, *copies, lengths).observation

    @property
    def view(self) -> tuple[float, ...]:
        """The left, right, bottom and top of `scenery`."""
        bounds = np.array(self.position_bounds)
        half = 0.6 * np.ptp(bounds, axis=1).max()
        return tuple(
            (bounds.mean(axis=1, keepdims=True) + half * np.array([-1, 1])).ravel().tolist()
        )

    def scenery(self, side: int) -> Float[Array, "side side 3"]:
        """The start as a map: from above, and so far off that there is hardly any perspective."""
        left, right, bottom, top = self.view
        x, y, height = (left + right) / 2, (bottom + top) / 2, 20 * (right - left)
        field = 2 * np.degrees(np.arctan((right - left) / 2 / height))
        camera = Camera((x, y, height), (x, y, 0), (0, 1, 0), float(field), side)
        start = _start_pose(self.env.sys)
        axes = jnp.array(start.geom_xmat.reshape(-1, 3, 3))
        return camera.draw(self.env.sys.mj_model, jnp.array(start.geom_xpos), axes)

    def _has_ended(self, state: PyTree) -> Bool[Array, ""]:
        return state.done > 0

    def _pose_for_picture(self, joints: Float[Array, " joints"]) -> Float[Array, " joints"]:
        return joints

    @property
    def _measured_body(self) -> int:
        """The index of the measured body among Brax's links."""
        sys = self.env.sys
        if self.body is not None:
            return sys.link_names.index(self.body)
        joints = sys.mj_model.jnt_type[sys.mj_model.jnt_bodyid == 1]
        if np.isin(joints, _TRAVELLING_JOINTS).any():
            return 0
        return int(np.flatnonzero(sys.mj_model.body_rootid == 1)[-1]) - 1

    @functools.cached_property
    def _start_shapes(self) -> Any:
        with library.tracing_physics():
            return jax.eval_shape(lambda: _reset(self.env, jax.random.key(0)))

    @functools.cached_property
    def _rollout(self) -> Callable[[Array, Any, Array], Outcome]:
        """The rollout, jitted so that MJX, which takes seconds to trace, is traced once."""

        def rollout(key: PRNGKeyArray, params: PyTree, steps: Array) -> Outcome:
            with library.tracing_physics():
                _, state, reward = self._until(params, steps, self._first(key))
                valid, state = _is_sound(state), self._placed(state, steps == self.episode_steps)
            measures = {"position": self._position(state), "reward": reward}
            return Outcome(self._observe(state), measures, valid, jnp.array(True))

        return jax.jit(rollout)

    def _first(self, key: PRNGKeyArray) -> Episode:
        return jnp.int32(0), _reset(self.env, key), jnp.float32(0)

    def path(self, key: PRNGKeyArray, params: PyTree, count: int) -> Float[Array, "count 2"]:
        """The measured body's position at `count` even times through an episode."""

        def next_position(carry: Episode, steps: Array) -> tuple[tuple, Array]:
            carry = self._until(params, steps, carry)
            return carry, self._position(self._placed(carry[1], jnp.array(False)))

        ends = jnp.array(np.linspace(0, self.episode_steps, count).astype(np.int32))
        with library.tracing_physics():
            return lax.scan(next_position, self._first(key), ends)[1]

    def _until(self, params: PyTree, steps: Array, start: Episode) -> Episode:
        """Continue an episode until it has made `steps` steps, or ends."""

        def goes_on(carry: Episode) -> Array:
            number, state, _ = carry
            return (number < steps) & ~self._has_ended(state) & _is_sound(state)

        def step(carry: Episode) -> Episode:
            number, state, total = carry
            sensed = _flat(state.obs)
            clock = number * library.step_seconds(self.env), number / self.episode_steps
            action = self.policy.act(params, sensed, *clock).astype(state.pipeline_state.ctrl.dtype)
            state = self.env.step(state, action)
            reward = -jnp.sum(action**2) if self._counts_energy else state.reward
            return number + 1, state, total + jnp.asarray(reward, jnp.float32)

        return lax.while_loop(goes_on, step, start)

    def _placed(self, state: PyTree, is_outcome: Array) -> Any:
        """Recompute the bodies' positions from the joints.

        MuJoCo places the bodies before it moves the joints, so after a step they lag behind.
        """
        physics = state.pipeline_state
        joints = jnp.where(is_outcome, self._pose_for_picture(physics.qpos), physics.qpos)
        placed = library.need("mujoco.mjx").kinematics(self.env.sys, physics.replace(qpos=joints))
        return state.replace(pipeline_state=placed)

    def _position(self, state: PyTree) -> Float[Array, "2"]:
        return state.pipeline_state.xpos[self._measured_body + 1, :2].astype(jnp.float32)

    def _observe(self, state: PyTree) -> Array:
        assert self.observer is not None
        seen = self.observer(self.env, state)
        seen = with_channels(_flat(seen) if isinstance(seen, Mapping) else seen)
        return unpack(seen) if seen.ndim > 1 else seen.astype(jnp.float32)


@functools.partial(jax.jit, static_argnums=0)
def _reset(env: Any, key: PRNGKeyArray) -> Any:
    return env.reset(key)


def _flat(observed: PyTree) -> Array:
    """Flatten a pytree to one vector. The entries of a dict come in the order of their keys."""
    return jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(observed)])


def _is_sound(state: PyTree) -> Bool[Array, ""]:
    """Whether the simulation is sound: false once it has diverged to NaN or to an absurd speed."""
    physics = state.pipeline_state
    return jnp.isfinite(physics.qpos).all() & (jnp.abs(physics.qvel) < _DIVERGED_SPEED).all()


def _start_pose(sys: Any) -> Any:
    """A `mujoco.MjData` with the bodies where an episode starts."""
    mujoco = library.need("mujoco")
    data = mujoco.MjData(sys.mj_model)
    data.qpos = np.asarray(sys.init_q)
    mujoco.mj_kinematics(sys.mj_model, data)
    return data


def _overview(sys: Any) -> Camera:
    """A camera that sees the moving parts, and about three times as far on each side."""
    moving = sys.mj_model.geom_bodyid > 0
    centres, radii = _start_pose(sys).geom_xpos[moving], sys.mj_model.geom_rbound[moving]
    target = (centres.min(axis=0) + centres.max(axis=0)) / 2
    reach = np.max(np.linalg.norm(centres - target, axis=1) + radii)
    return Camera(target + reach * np.array([0, -4, 3]), target)


def _box(bounds: Any) -> tuple[tuple[float, ...], ...]:
    try:
        (x_low, x_high), (y_low, y_high) = box = np.array(bounds, np.float64)
    except (TypeError, ValueError):
        x_low = x_high = y_low = y_high = 0
    if not (x_low < x_high and y_low < y_high and np.isfinite(box).all()):
        raise JaxploreError(
            f"position_bounds must be ((x_low, x_high), (y_low, y_high)), not {bounds!r}"
        )
    return tuple(map(tuple, box.tolist()))
