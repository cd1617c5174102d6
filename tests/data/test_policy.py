from fedauth.data.policy import Collector, State


def test_opening_an_app_records_three_seconds_at_50_hz():
    phone, rates = Collector(), []
    for event in (
        lambda: phone.wait(5),
        lambda: phone.screen_on(10),
        lambda: phone.foreground(12, "chat"),
        lambda: phone.wait(14.9),
        lambda: phone.wait(20),
        lambda: phone.screen_off(21),
    ):
        event()
        rates.append(phone.rate)
    assert rates == [0, 10, 50, 50, 10, 0]
    assert phone.captures == [12]
    assert phone.samples == 2 * 10 + 3 * 50 + 6 * 10


def test_both_conditions_are_needed():
    phone = Collector()
    phone.foreground(0, "news")  # in the dark
    phone.screen_on(1)
    phone.foreground(2, "news")  # no change
    phone.wait(10)
    assert (phone.state, phone.captures) == (State.IDLE, [])


def test_the_screen_going_off_discards_an_unfinished_capture():
    phone = Collector()
    phone.screen_on(0)
    phone.foreground(1, "chat")
    phone.screen_off(3.9)
    phone.screen_on(4)
    phone.foreground(5, "game")
    phone.screen_off(8)
    assert phone.captures == [5]


def test_captures_never_overlap():
    phone = Collector()
    phone.screen_on(0)
    for second in range(10):
        phone.foreground(second, f"app {second}")
    assert phone.captures == [0, 3, 6]
