"""The σ of each term of planting's objective: the error that costs as much as any other term's σ.

Lengths are in sizes, and angles in radians. Those of changes are for 1/30 s.
"""

POSE, LYING_POSE = 0.019, 0.013  # a joint's place against the pelvis. More contacts pull on a body that lies
HINGE_SHARE = 0.3  # of that weight for knees and elbows, which go far for a small change of reach
PLACE = 0.03  # the pelvis against the first guess
KEYED_PLACE = 0.004  # the same where the pelvis alone is keyed
TRAVEL = 0.006  # a correction's change
REST = 0.0004  # that change for a joint that stands still in the clip
KINK = 0.004  # its second difference, about a third of gravity
TRUNK = 3.5  # times a joint's weight in those three for the pelvis, which carries all that is not solved
TURN, TWIST = 0.25, 0.1  # a joint's correction, and that about its bone, which pinches the skin
LEAN, DRAPE = 0.005, 0.05  # the pelvis's turn when the body is upright, and when it lies
TURN_KINK = 0.02  # the second difference of a turn, for joints that move no other far
FLAT, HEEL, FREE = 0.008, 0.035, 0.08  # a planted foot's tilt; its heading and the lift of its heel; a foot in the air
SWIVEL = 0.0025  # a change in a held foot's heading, by which it would creep from corner to corner
STOP = 0.002  # past the end of a range
SEAM = 1e-5  # between a loop's ends
SINK = 0.0005  # under the ground
TOUCH_FOOT, TOUCH_PART = 0.0007, 0.003  # off it while resting. Neighbouring parts cannot all touch
HOLD_FOOT, HOLD_PART = 0.00012, 0.00025  # slip. It adds up over a stance, and flesh gives more than a shoe
RETARGETED = 2.5  # times as firmly are parts held in a retarget, whose pose no one has keyed
ANCHOR = 0.0009  # from a foothold that was chosen or placed
AIM = 0.005  # from the first guess at a foot's path
CAP = 0.0003  # past `max_drop`. It outweighs the contacts
OUTLIER = 12.0  # σ beyond which a contact pulls no harder, so it cannot wreck the pose
SKID = 200.0  # the same for a foot's slip, which shows more than any pose does: 2.5 cm in a frame
