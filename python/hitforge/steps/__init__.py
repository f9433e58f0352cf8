"""Single steps of the reconstruction on plain arrays, for test beams and machine learning.

Frames have their samples on the last axis, after any others, such as `(events, channels, samples)`. A constant has
one channel's values on its last axes, and broadcasts against the frames' other axes. So it may be shared by all, or
be given for each channel or for each frame.

`preset` (`run3` by default), `config` and `device` are as in `hitforge.Job`. The results are those of a whole job, in
every bit. A call uses one thread and releases the GIL, so several threads can share out the frames.
"""

from hitforge.steps._charges import charges
from hitforge.steps._ecal import multifit
from hitforge.steps._hcal import mahi
from hitforge.steps._strip import clusterize

__all__ = ["charges", "clusterize", "mahi", "multifit"]
