"""An rclpy node that plays a base and a lidar for real_rosbridge.py, and prints each command as a line of JSON."""

import json
import math

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import BatteryState, LaserScan
from std_msgs.msg import Bool

PERIOD = 0.1  # s

rclpy.init()
node = rclpy.create_node("asobi_test_robot")
odometry = Odometry()
odometry.pose.pose.orientation.z = math.sin(0.25)
odometry.pose.pose.orientation.w = math.cos(0.25)
odometers = node.create_publisher(Odometry, "/odom", 10)
scanners = node.create_publisher(LaserScan, "/scan", qos_profile_sensor_data)  # best effort, as lidars' nodes are
batteries = node.create_publisher(BatteryState, "/battery", 10)
switches = node.create_publisher(Bool, "/stop", 10)


def obey(twist, stamp=None):
    odometry.twist.twist = twist
    print(json.dumps({"command": [twist.linear.x, twist.angular.z], "stamp": stamp}), flush=True)


def report():
    odometry.header.stamp = node.get_clock().now().to_msg()
    odometry.pose.pose.position.x += odometry.twist.twist.linear.x * PERIOD
    odometers.publish(odometry)
    scan = LaserScan(header=odometry.header, range_min=0.1, range_max=12.0, scan_time=PERIOD)
    scan.angle_min = math.pi
    scan.angle_max = math.radians(-179)
    scan.angle_increment = math.radians(-1)
    scan.time_increment = PERIOD / 360
    scan.ranges = [math.inf, -math.inf, math.nan, 0.001, 13.0, 2.5] + [3 + scan.header.stamp.nanosec * 1e-9] * 354
    scanners.publish(scan)
    batteries.publish(BatteryState(voltage=12.5, current=math.nan))
    switches.publish(Bool(data=False))


node.create_subscription(Twist, "/cmd_vel", obey, 10)
node.create_subscription(TwistStamped, "/cmd_vel_stamped", lambda got: obey(got.twist, got.header.stamp.sec), 10)
node.create_timer(PERIOD, report)
rclpy.spin(node)
