"""Writing small ROS bags."""

from dataclasses import replace

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EPOCH = 1_700_000_000  # s


class BagWriter:
    """A ROS 1 bag if the name ends in .bag, and otherwise a ROS 2 folder. The bag's own times are all wrong."""

    def __init__(self, path, storage="SQLITE3"):
        self.ros1 = path.suffix == ".bag"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        if self.ros1:
            self.store.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            )
            self.writer = rosbag1.Writer(path)
        else:
            self.writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        self.connections = {}
        self.count = 0

    def __enter__(self):
        self.writer.open()
        return self

    def __exit__(self, *_):
        self.writer.close()

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, time, frame):
        stamp = self.make("builtin_interfaces/Time", *divmod(round(time * 1e9) + EPOCH * 10**9, 10**9))
        return self.make("std_msgs/Header", *[0] * self.ros1, stamp, frame)

    def write(self, topic, message):
        kind = message.__msgtype__
        self.count = self.count + 1
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        self.writer.write(self.connections[topic], self.count, serialize(message, kind))

    def scan(self, scan, topic="/scan", **changes):
        angles = scan.first_angle, scan.angles[-1], scan.step
        fields = *angles, 0.0, 0.1, 0.02, 30.0, scan.ranges, np.zeros(0, np.float32)
        self.write(
            topic, replace(self.make("sensor_msgs/LaserScan", self.header(scan.time, "laser"), *fields), **changes)
        )

    def quaternion(self, heading, upside_down=False):
        c = np.cos(heading / 2)
        s = np.sin(heading / 2)
        return self.make("geometry_msgs/Quaternion", *((c, s, 0, 0) if upside_down else (0, 0, s, c)))

    def odometry(self, time, at, heading):
        zero = self.make("geometry_msgs/Vector3", 0, 0, 0)
        covariance = np.zeros(36)
        pose = self.make(
            "geometry_msgs/Pose", self.make("geometry_msgs/Point", at.real, at.imag, 0), self.quaternion(heading)
        )
        pose = self.make("geometry_msgs/PoseWithCovariance", pose, covariance)
        twist = self.make("geometry_msgs/TwistWithCovariance", self.make("geometry_msgs/Twist", zero, zero), covariance)
        self.write("/odom", self.make("nav_msgs/Odometry", self.header(time, "odom"), "base", pose, twist))

    def mount(self, parent, child, at, heading, upside_down=False):
        shift = self.make("geometry_msgs/Vector3", at.real, at.imag, 0.5)
        transform = self.make("geometry_msgs/Transform", shift, self.quaternion(heading, upside_down))
        link = self.make("geometry_msgs/TransformStamped", self.header(0, parent), child, transform)
        self.write("/tf_static", self.make("tf2_msgs/TFMessage", [link]))
