"""On PYTHONPATH, this takes from a process what Linux has and macOS lacks."""

import ctypes
import errno
import fcntl
import os
import select
import signal
import socket
import sys
import sysconfig
import time

_ONLY_ON_LINUX = {
    os: "pidfd_open O_NOATIME O_PATH O_TMPFILE O_DIRECT fdatasync pipe2 eventfd memfd_create splice"
    " copy_file_range posix_fadvise posix_fallocate sched_getaffinity getxattr setxattr listxattr"
    " getrandom waitid P_PIDFD",
    fcntl: "F_SETLEASE F_GETLEASE F_SETSIG F_SETPIPE_SZ F_GETPIPE_SZ",
    select: "epoll",
    signal: "pidfd_send_signal sigtimedwait sigwaitinfo",
    socket: "TCP_KEEPIDLE TCP_USER_TIMEOUT TCP_CORK TCP_QUICKACK SO_PEERCRED",
    time: "CLOCK_BOOTTIME",
}
for module, names in _ONLY_ON_LINUX.items():
    for name in names.split():
        vars(module).pop(name, None)

os.process_cpu_count = os.cpu_count  # As it is where there is no sched_getaffinity.
sys.modules.pop("selectors", None)  # It chooses epoll as it is imported.
sys.modules.update(uvloop=None, inotify_simple=None)
sysconfig.get_config_vars()  # Its file is named after the platform.
# Not "darwin": libraries would then look for Apple's frameworks, and the C library is still ours.
sys.platform = "unix"


def _refuse(event, arguments):
    if event == "ctypes.dlsym" and arguments[1] == "renameat2":
        raise AttributeError(arguments[1])
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith("/proc/"):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), arguments[0])


sys.addaudithook(_refuse)
assert not hasattr(ctypes.CDLL(None), "renameat2")
