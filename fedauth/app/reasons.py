"""Why an update went unpaid, in words. A task's presentation adds those of its own gate."""

REASONS = {
    # The reply proves nothing, so it stays off the chain.
    "unsigned": "The reply held no signed claim",
    "forged": "It was not signed with the device's enrolled key",
    "replayed": "It was signed for another round or model",
    "not selected": "The device was not selected for the round",
    "oversized": "The reply was far larger than an update",
    "unreadable": "The reply could not be read",
    "altered": "It is not the update that the device signed",
    "duplicate": "The device sent a second update in the round",
    "abandoned": "The round was abandoned, or it expired",
    # It is no update of this model.
    "misshapen": "Its arrays do not fit the model",
    "not finite": "It holds NaN or infinite values",
    "inconsistent shares": "Its secret shares do not agree with each other",
    "too long": "Its norm is over the round's bound",
    # The gate.
    "no work": "It shows no sign of training on the device's data",
    "replay": "It only repeats the model's last steps",
    "harmful": "It raises the error on the validation data",
    "wrong labels": "It teaches one class's examples another's label",
    "unusual examples": "It was trained on inputs unlike the requester's",
    "far from honest updates": "It lies far from the requester's own updates",
    "shifted": "It is pushed along the spread of honest updates",
    "wrong direction": "Its device has been undoing the training",
    "copy": "It is nearly the same as another device's update",
    # The other defenses.
    "attacker": "The oracle is told who attacks",
    "high MAE": "Its model's validation error is over the threshold",
    "outlier": "It lies far from most other updates",
    "sybil": "Its device's updates resemble another device's",
    "low descent": "It lowers the validation loss less than others do",
    "unpredictable": "It lies far from the forecast for its device",
    "against the requester's update": "It points away from the requester's own update",
}
