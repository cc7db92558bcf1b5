"""The robot's side of an approach: its target, its way home, and the limits on what it may do.

Points are in the odometry's frame unless they are said to be local.
"""

from math import cos, inf, radians, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.envs.darumasan.layouts import AHEAD, FAR, LONGEST_ARM, NEAREST, SIGHT, ApproachObservation, Other, Place
from asobi.envs.darumasan.state import LINE, PERIOD, THREE_STEPS, Command, Sensed, Settings
from asobi.perception.lidar.tracking import COAST, Track, predicted_position
from asobi.physics.geometry import Point, Pose, bearing, clamp, dot, norm, to_local, to_world, unit
from asobi.rigs.darumasan import ARM_OUT, CAREFUL_SPEED, CAREFUL_TURN_RATE, SHORTEST_EXTENSION

# All assumed.
CHOOSING = 0.3  # m of travel during which a nearer player, by ...
NEARER = 0.1  # m ... takes over as the target
SEARCH_TIME = 2.0  # s without a target in sight, after which the robot gives up ...
HEADWAY, TOUCH_TIME = 0.1, 6.0  # ... as it does if it gains under so many m in so many s, besides its arm's travel
PATIENCE = 4.0  # s for which it looks for the observer, before it goes by odometry
SAME = 0.5  # m within which a track is the target's
SETTLED = 1.5  # m from the target, within which its place is held, and moving ...
FLED = 0.33  # m ... from there is stepping away; bending back moves an outline less
IN_LINE = 0.15  # m from the arm's line, within which the target's centre is aimed at
SET_OUT = 1.0  # m from the start, after which facing home ends the outward trip
OBSERVER_GATE = 0.8  # m from the start, within which somebody who ...
STILL, STILL_SCANS = 0.15, 3  # ... is slower than this in m/s for so many scans is the observer
PLAYERS_BEYOND = 0.5  # m ahead of the start, beyond which they are a player instead
SPOT = 0.1  # m from which a later sighting no longer counts, as they are making room
PARKED, AT_REST, SQUARE = 0.6, (0.05, 0.3), radians(10)  # m from home; m/s and rad/s; off the field's axis
BRAKING = 0.7  # the share of the rig's acceleration that is counted on
LANE = 0.3  # m to each side of the robot's body, within which somebody's centre is in the way


class Trip(Record):
    start: Point
    pose: Pose
    speed: float  # m/s
    turn_rate: float  # rad/s
    extension: float  # m
    travelled: float  # m
    aiming: bool  # there is a target
    target: Point
    stood: Point  # where the target was before the robot came near
    surface: Point  # the target's, by the three-point range
    deepest: float  # m
    unseen: float  # s since a target was in sight
    headway: float  # m travelled when it last gained ground ...
    stalled: float  # ... and the s since
    sought: float  # s since it turned for home
    fled: bool
    within_call: bool  # of a robot that calls in place of a touch
    set_out: bool
    returning: bool
    home: Point
    sightings: int  # of the observer on the spot


@kernel
def start_trip(trip: Trip, position: Point) -> None:
    trip.start = trip.home = trip.surface = trip.target = trip.pose.position = position
    trip.travelled = 0.0
    trip.deepest = -FAR
    trip.sightings = 0
    trip.unseen = trip.headway = trip.stalled = trip.sought = 0.0
    trip.aiming = trip.fled = trip.within_call = trip.set_out = trip.returning = False


@kernel
def claims_a_player(trip: Trip) -> bool:
    """The arm cannot feel so light a touch, so the robot goes by how far it sent it."""
    return trip.fled or trip.within_call or trip.deepest > 0.0


@kernel
def _gap(trip: Trip, settings: Settings) -> float:
    return norm(trip.surface - trip.pose.position) - settings.arm_x


@kernel
def _follow_target(trip: Trip, tracks: Rows[Track], sensed: Sensed, settings: Settings) -> None:
    here = trip.pose.position
    before = trip.target
    trip.unseen += PERIOD
    for track in tracks:
        if not track.alive or track.seen_at < sensed.scan_time:
            continue
        nearer = norm(track.position - here) < (norm(trip.target - here) - NEARER if trip.aiming else inf)
        if nearer and trip.travelled < CHOOSING and track.position.real > trip.start.real + LINE:
            trip.aiming = True
            trip.target = track.position
            trip.stood = track.position
            trip.unseen = 0.0
        elif trip.aiming and norm(track.position - trip.target) < SAME:
            trip.target = track.position
            trip.unseen = 0.0
    if not trip.aiming:
        return
    front = to_world(sensed.scan_pose, sensed.front.position)
    ranged = sensed.front.valid and norm(front - trip.target) < SAME
    if ranged:
        trip.surface = front
    elif norm(trip.surface - before) > SAME or trip.travelled < CHOOSING:
        trip.surface = trip.target
    if norm(trip.target - here) > SETTLED:
        trip.stood += (trip.target - trip.stood) * 0.3
    else:
        trip.fled |= norm(trip.target - trip.stood) > FLED
    trip.within_call |= trip.unseen == 0.0 and norm(trip.surface - here) < settings.call_distance
    local = to_local(trip.pose, trip.target)
    if ranged and trip.extension > ARM_OUT and local.real > 0.0 and abs(local.imag) < IN_LINE:
        trip.deepest = max(trip.deepest, trip.extension - _gap(trip, settings))


@kernel
def _gives_up(trip: Trip, settings: Settings) -> bool:
    """With nobody to go for, or when it has stood for longer than any touch takes."""
    trip.stalled += PERIOD
    if trip.travelled > trip.headway + HEADWAY:
        trip.headway = trip.travelled
        trip.stalled = 0.0
    return trip.unseen > SEARCH_TIME or trip.stalled > TOUCH_TIME + 2.0 * settings.max_extension / settings.arm_speed


@kernel
def _find_observer(trip: Trip, tracks: Rows[Track], sensed: Sensed) -> None:
    for track in tracks:
        if not track.alive or track.seen_at < sensed.scan_time or norm(track.position - trip.start) > OBSERVER_GATE:
            continue
        if track.position.real > trip.start.real + PLAYERS_BEYOND:
            continue
        if norm(track.velocity) < STILL and (trip.sightings == 0 or norm(track.position - trip.home) < SPOT):
            trip.sightings += 1
            trip.home += (track.position - trip.home) * (1.0 / trip.sightings)
        elif trip.sightings < STILL_SCANS:
            trip.sightings = 0
            trip.home = trip.start


@kernel
def follow_trip(trip: Trip, tracks: Rows[Track], sensed: Sensed, settings: Settings) -> None:
    pose = sensed.odometry.pose
    trip.travelled += norm(pose.position - trip.pose.position) * (not trip.returning)
    trip.pose = pose
    trip.extension = sensed.extension
    trip.speed = sensed.odometry.speed
    trip.turn_rate = sensed.odometry.turn_rate
    trip.set_out |= norm(pose.position - trip.start) > SET_OUT or trip.deepest > 0.0
    if trip.returning:
        trip.sought += PERIOD
    else:
        _follow_target(trip, tracks, sensed, settings)
        turned = trip.set_out and dot(pose.facing, trip.home - pose.position) > 0.0
        trip.returning = _gives_up(trip, settings) or turned or trip.fled or trip.within_call
    if trip.set_out or trip.returning:
        _find_observer(trip, tracks, sensed)


@kernel
def is_parked(trip: Trip) -> bool:
    at_rest = trip.speed < AT_REST[0] and abs(trip.turn_rate) < AT_REST[1] and trip.extension < ARM_OUT
    square = trip.pose.facing.real > cos(SQUARE)
    return trip.returning and at_rest and square and norm(trip.pose.position - trip.home) < PARKED


@kernel
def limit_trip(trip: Trip, action: Floats, settings: Settings, command: Command) -> None:
    """The three steps, and the care that a real robot's supervisor enforces while the arm is out."""
    speed = settings.max_speed
    turn_rate = settings.max_turn_rate
    arm_stays_in = trip.returning or settings.call_distance > 0.0
    goal = 0.0 if arm_stays_in else settings.max_extension * clamp(float(action[2]), 0.0, 1.0)
    if goal >= SHORTEST_EXTENSION or trip.extension > ARM_OUT:
        speed = min(speed, CAREFUL_SPEED)
        turn_rate = min(turn_rate, CAREFUL_TURN_RATE)
    out = trip.pose.position - trip.start
    if not trip.returning or dot(out, trip.pose.facing) > 0.0:
        left = max(THREE_STEPS - (norm(out) if trip.returning else trip.travelled) - (trip.speed + 0.05) * PERIOD, 0.0)
        speed = min(speed, sqrt(2.0 * BRAKING * settings.acceleration * left), 3.0 * left)
    careful = trip.speed <= 1.1 * CAREFUL_SPEED and abs(trip.turn_rate) <= 1.1 * CAREFUL_TURN_RATE
    command.extension = goal if careful and goal >= SHORTEST_EXTENSION else 0.0
    command.twist.speed = clamp(settings.max_speed * float(action[0]), 0.0, speed)
    command.twist.turn_rate = clamp(settings.max_turn_rate * float(action[1]), -turn_rate, turn_rate)


@kernel
def _describe_place(place: Place, local: Point, known: bool) -> None:
    place.known = 1.0 if known else 0.0
    place.x = clamp(local.real, -SIGHT, SIGHT)
    place.y = clamp(local.imag, -SIGHT, SIGHT)
    place.distance = min(norm(local), SIGHT)
    place.bearing = bearing(local)


@kernel
def _describe_other(other: Other, local: Point) -> None:
    near = unit(local) * min(1.0 / norm(local), NEAREST)
    other.near_x = near.real
    other.near_y = near.imag


@kernel
def describe_trip(out: ApproachObservation, trip: Trip, tracks: Rows[Track], time: float, settings: Settings) -> None:
    """`out` is all zero to begin with."""
    robot = out.robot
    going = trip.aiming and not trip.returning
    robot.speed = trip.speed
    robot.turn_rate = trip.turn_rate
    robot.heading = bearing(trip.pose.facing)
    robot.extension = clamp(trip.extension, 0.0, LONGEST_ARM)
    robot.travel_left = max(THREE_STEPS - trip.travelled, 0.0)
    robot.deepest = min(trip.deepest, FAR)
    robot.returning = 1.0 if trip.returning else 0.0
    if going:
        _describe_place(out.target, to_local(trip.pose, trip.target), True)
    out.gap = clamp(_gap(trip, settings), -FAR, AHEAD) if going else AHEAD
    _describe_place(out.home, to_local(trip.pose, trip.home), trip.sightings >= STILL_SCANS or trip.sought > PATIENCE)
    clear = AHEAD
    nearest = complex(inf)
    second = complex(inf)
    for track in tracks:
        if not track.alive or time - track.seen_at > COAST:
            continue
        local = to_local(trip.pose, predicted_position(track, time))
        if local.real > 0.0 and abs(local.imag) < settings.radius + LANE:
            clear = min(clear, norm(local))
        if not going or norm(track.position - trip.target) >= SAME:
            if dot(local, local) < dot(nearest, nearest):
                nearest, second = local, nearest
            elif dot(local, local) < dot(second, second):
                second = local
    out.clear_ahead = clear
    if nearest.real < inf:
        _describe_other(out.others[0], nearest)
    if second.real < inf:
        _describe_other(out.others[1], second)
