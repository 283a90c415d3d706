"""Notice when a live camera's verdicts are too old to trust, or its clock has jumped."""


class Watchdog:
    """Waits on the steady clock, so that it also fires when ROS time stands still."""

    def __init__(self, deadline_ns: int) -> None:
        self._deadline_ns = deadline_ns
        self._last: tuple[int, int] | None = None
        self.expires_ns = 0
        """When the last verdict stops holding, on the steady clock."""

    def admit(self, stamp_ns: int, now_ns: int, steady_ns: int) -> str | None:
        """Take a frame's stamp and the ROS time. Return why it cannot be trusted, if it cannot."""
        last, self._last = self._last, (stamp_ns, steady_ns)
        age_ns = now_ns - stamp_ns
        self.expires_ns = steady_ns + self._deadline_ns - max(age_ns, 0)
        if last:
            step_ns, waited_ns = stamp_ns - last[0], steady_ns - last[1]
            if step_ns < 0:
                return f"time jumped back by {-step_ns / 1e9:.2f} s"
            if step_ns == 0:
                return "the image stamps do not advance"
            if step_ns - waited_ns > self._deadline_ns:
                return f"time jumped forward by {(step_ns - waited_ns) / 1e9:.2f} s"
        if age_ns >= self._deadline_ns:
            return (
                f"the frame is {age_ns / 1e9:.2f} s old, past filter.deadline_s; "
                "check the latency, the camera's clock and use_sim_time"
            )
        # Stamps that lead the clock a little are usual; by more, their age cannot be known.
        if -age_ns > self._deadline_ns // 4:
            return (
                f"the frame is stamped {-age_ns / 1e9:.2f} s ahead; "
                "check the camera's clock and use_sim_time"
            )
        return None
