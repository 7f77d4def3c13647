"""The thresholds by which contacts are found and placed. The objective's own are in `weights`.

Lengths are in sizes: a leg's length, 0.85 m on a human. Times are in seconds and angles in radians.
"""

import math

SAMPLE = 1 / 30  # seconds over which speeds are taken, so that capture noise counts the same at any frame rate

# What touches
BEARING = 0.006  # sizes: points this near to a part's lowest may bear its weight, as a sole gives that much
SPOT = 0.12  # sizes across the flesh of a knee or an elbow
SLOW_FOOT, SLOW_PART = 0.4, 0.3  # sizes a second: the most that a resting foot moves, and any other part
SLOW_SHARE = 0.3  # of the gait's speed, which raises both: a sprinter's stance is blurred by that much
SLOW_RISE = 0.7  # sizes a second, upward: a heel strikes and a toe leaves faster than they slide
LOW_FOOT, LOW_PART = 0.065, 0.055  # sizes above its support that a resting part may be; less than a step is lifted
LOW_GUESSED = 0.13  # sizes: the same for a bare bone, whose flesh may be as thick as a torso's
SHORTEST = 0.11  # seconds: no stance or step of a walk is shorter, and the top of a jump is
STILL = 0.04  # sizes a second that no dangling limb stays under
STILLER = 0.35  # of the body's speed: a part that is slower is held by something
JITTER = 0.1  # sizes a second by which the speed of a clean capture's lowest part changes in a calm sample
CALM = 0.06  # seconds within which what a planted foot of a shaky capture does is noise
SKID_LIFT = 0.012  # sizes: a foot that rises by less does not step

# The clip's own floor
FLIGHT = 1.3  # seconds: the longest jump
DRIFT_WINDOW = 1.2  # seconds over which low parts vote on the floor's speed: a whole cycle of a walk
DRIFT = 0.25  # sizes a second that a standing capture drifts; a body that goes faster as a whole slides on purpose
STOREY = 0.075  # sizes: supports that differ by more are two, since no stair is lower and no capture's error higher
LOWEST_STEP = 0.11  # sizes: supports that are closer than this to the lowest are the floor, wobbling
DEEPEST = 0.09  # sizes that one resting part of a keyed body may lie below the others
WOBBLE = 0.16  # sizes that a capture's floor rises and falls; more is a slope or a climb
SETTLE = 0.2  # seconds in which the body follows the floor's height: slower than a step's bob, quicker than a stair
STAGE = 0.13  # sizes from the rig's origin within which a clip stands on it
SLIP = 0.12  # sizes that a part is held away from its path; a longer slide is meant
THROUGH = 0.25  # sizes: a part that goes deeper into the clip's own floor was not animated over one
SWEEP_FOOT, SWEEP_PART = 0.07, 0.04  # sizes: the same against the floor as the rest of the body has it
NEW_STANCE = 0.023  # sizes: the same for two feet that slide apart on the spot. A shaky capture's legs jitter by less
SLIP_SHARE = 0.25  # of the gait's travel during the contact, on top of that: a stride that is half too long
STRIDE = 0.72  # legs that a planted foot may be ahead of its hip, or behind it
UNKEYED = 1e-5  # by which the channels of a bone without keys differ
JUMP = 0.2  # sizes: a brief rise of the rig by more than this is a jump, not a hill

# Loops
LAP_CONTEXT = 1.5  # seconds of a loop's next and previous rounds that are looked at with it
ONWARD = 1.5  # of a frame's step: a last pose that is no further from the first leads to it
REPEAT = 0.4  # and one that is this near is the first
LAP = 0.25  # sizes, or radians: a round that goes less far has drifted, and is meant to stay

# The plan
SNAP = 0.15  # sizes: a raised support goes to a surface that is at most this far below it
APPROACH = 0.15  # seconds before and after a stance in which the foot's path counts for its foothold
SWING = 0.3  # seconds in which a lifted foot forgets the ground that it left
EASE = 0.11  # seconds over which a planned path is smoothed
HIGHER = 0.2  # of its height, and so of gravity, by which a leap changes for the ground under it
STEP_HEIGHT = 0.018  # sizes: the least that a swinging foot lifts, which is what a shuffle does
STEP_RISE = 0.25  # legs a second at which it does so
SKIM = 0.13  # of a contact's firmness: how a swinging foot keeps its height over the ground, or a part of a lying body
LANDING = 0.15  # of a contact's firmness on its first and last frames, where the part is still arriving
PRONE = 0.1  # sizes: with trunk, arms or shins this low, the body tilts with the ground
NARROW = 0.05  # sizes: supports that are closer together say little about a slope
STEEPEST = 0.8  # rise over run to which a body tilts; steeper ground is a wall
SLOPE_LIMIT = HEEL_LIFT = math.radians(35)  # the defaults of those settings: about what an ankle gives
BOARDING = 0.12  # seconds in which the body takes on a platform's speed

# Footholds, in leg lengths
ROOM = 0.25  # around the foot, in which obstacles to its landing and lift-off count
CLIMB = 14.0  # each second squared: the acceleration with which a swinging foot gets out of an obstacle's way
BERTH = 0.03  # around a swinging foot, within which it is lifted over an edge
MIDDLE = 0.6  # of a sole that picks its tread, where the steps were fitted
SMOOTH = 0.01  # ground that keeps this near to a plane has no edge
TREAD_GAP, OBSTACLE, SHIFT = 0.014, 0.024, 0.17  # σ: air under the sole, ground in its way, and a move from its spot

# The ground
STEP_UP = 0.7  # leg lengths: anything higher above the surface being walked on is overhead, not an obstacle
NEAR = 0.12  # sizes: a part further from the ground is not solved for
CLEAR = 0.005  # sizes that points keep from a wall: a toe that grazes a riser is a stair deep in it
GIVE = 0.0015  # sizes that flesh stays in the ground where the clip has it there
RECALL = 0.05  # sizes that a point moves before a wall or an edge that it has hit is forgotten

# The solve
COARSE = 2  # samples from one frame of the first guess to the next: a stance has at least two
GUESSED, SETTLED = 0.1, 0.003  # legs: a step that moves no joint further is the last of the first guess, or of all
LOOSER = 6.0  # times as far may contacts be off in a coarse stage. At full strength, conflicting ones twist the body
CONTEXT = 1.0  # seconds that are solved around a fault or a loop's seam; a correction dies out within them
OVERLAP = 2.0  # and beyond a window, whose free end leans as that of a whole clip does
WINDOW = 1_500_000  # frames times unknowns squared that are solved at once, which bounds the memory

# The dead zone: in sizes, for feet and for other parts. Less is not seen at a character's full height
SOUND_SLIDE, SOUND_FLOAT, SOUND_DEPTH = (0.005, 0.015), (0.009, 0.02), (0.005, 0.01)
STANCE, MOST_CREEP = 0.8, 3.0  # seconds that a slow walk's stance lasts; times as far that one that lasts longer slides
FORGIVEN, FORGIVEN_EACH = 0.8, 0.03  # flaws in a sound clip: one of three times those lengths, and more by contact
LEAST_GAIN, GAIN = 0.4, 0.3  # of those, and of the flaws that it leaves: what a round must remove to be worth a change
LEEWAY = 0.7  # of both, once a clip is being changed. So a second bake, whose input is rounded, is not on the brink
ROUNDS = 4  # of solving; one is usual
