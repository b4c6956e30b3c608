// Runs a script on the generated nodes. It builds against the real BehaviorTree.CPP too.
#include "cells.hpp"
#include "guess.hpp"
#include "learned.hpp"

using Status = BT::NodeStatus;

struct Planner : BT::ConditionNode {
  using BT::ConditionNode::ConditionNode;
  Status result = Status::SUCCESS;
  Status tick() override {
    std::cout << "plan ";
    return result;
  }
};

template <class Node>
struct Resettable : Node {
  using Node::Node;
  void reset() { this->resetStatus(); }
};

// `port NAME TEXT` and then `node KIND` make a node. `TYPE KEY VALUE` sets a blackboard entry.
int main() {
  const char* statuses[] = {"IDLE", "RUNNING", "SUCCESS", "FAILURE"};
  BT::NodeConfig config;
  auto board = config.blackboard = BT::Blackboard::create();
  Planner planner("planner", config);
  std::unique_ptr<BT::TreeNode> node;
  Resettable<guess::Replan>* decorator = nullptr;
  for (std::string verb, key, text; std::cin >> verb;) {
    std::getline(std::cin, text);
    key = text.substr(1, text.find(' ', 1) - 1);
    text.erase(0, key.size() + 2);
    if (verb == "port") config.input_ports[key] = text;
    if (verb == "str") board->set(key, text);
    if (verb == "int") board->set(key, std::stoi(text));
    if (verb == "bool") board->set(key, text == "True");
    if (verb == "float") board->set(key, std::stod(text));
    if (verb == "planner") planner.result = static_cast<Status>(std::stoi(key));
    if (verb == "halt") node->haltNode();
    if (verb == "reset") decorator->reset();
    if (verb == "node") {
      if (key == "learned") node = std::make_unique<learned::ShouldReplan>("node", config);
      if (key == "cells") node = std::make_unique<cells::ShouldReplan>("node", config);
      if (key == "guess") {
        node.reset(decorator = new Resettable<guess::Replan>("node", config));
        decorator->setChild(&planner);
      }
      config.input_ports.clear();
    }
    if (verb != "tick") continue;
    try {
      const Status status = node->executeTick();
      std::cout << statuses[static_cast<int>(status)] << '\n';
    } catch (const BT::RuntimeError& error) {
      std::cout << error.what() << '\n';
    }
  }
}
