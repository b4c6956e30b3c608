// A courier whose route fills with jams, and who loses 4 seconds each time that it plans a new one.
// docs/how-to/behaviortree-cpp.md has the commands. Give a file's name to record the decisions in it.
#include <iostream>
#include <random>

#include "when.hpp"

int main(int argc, char** argv) {
  std::mt19937 dice(1);
  int jams = 0;
  double distance = 0, time = 0;
  auto board = BT::Blackboard::create();
  board->set("time", time);
  board->set<std::string>("log", argc > 1 ? argv[1] : "");

  BT::BehaviorTreeFactory factory;
  when::register_nodes(factory);
  factory.registerSimpleAction("Plan", [&](BT::TreeNode&) {
    jams = 0;
    time += 4;
    return BT::NodeStatus::SUCCESS;
  });
  factory.registerSimpleAction("Drive", [&](BT::TreeNode&) {
    distance += 1.0 / (1 + jams);
    time += 1;
    jams += dice() % 10 == 0;
    board->set("jams", jams);
    board->set("distance", distance);
    board->set("time", time);
    return BT::NodeStatus::SUCCESS;
  });
  auto tree = factory.createTreeFromFile("./courier.xml", board);

  for (int shift = 0; shift < 50; ++shift) {
    board->set<std::string>("weather", shift % 2 ? "rain" : "sun");
    while (time < 300 * (shift + 1)) tree.tickExactlyOnce();
    tree.haltTree();  // This ends an episode.
  }
  std::cout << "Mean speed: " << distance / time << '\n';
}
