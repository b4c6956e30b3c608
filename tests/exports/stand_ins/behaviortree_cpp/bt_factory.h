// A stand-in for the little of BehaviorTree.CPP 4 that the nodes and their test use.
#pragma once
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <typeindex>

namespace BT {

enum class NodeStatus { IDLE, RUNNING, SUCCESS, FAILURE };
using RuntimeError = std::runtime_error;
using PortsList = std::map<std::string, std::string>;
inline PortsList::value_type InputPort(const char* name, const char* about) { return {name, about}; }

class Any {
 public:
  Any() = default;
  template <class T>
  explicit Any(const T& value) : type_(typeid(T)) {
    if constexpr (std::is_arithmetic_v<T>) number_ = value;
    else text_ = value;
  }
  std::type_index type() const { return type_; }
  bool empty() const { return type_ == typeid(void); }
  bool isString() const { return type_ == typeid(std::string); }
  bool isIntegral() const { return type_ == typeid(int); }
  bool isNumber() const { return !isString(); }
  template <class T>
  T cast() const {
    if constexpr (std::is_arithmetic_v<T>) return number_;
    else return isString() ? text_ : std::to_string(static_cast<int>(number_));
  }

 private:
  std::type_index type_ = typeid(void);
  double number_ = 0;
  std::string text_;
};

struct Blackboard {
  static auto create() { return std::make_shared<Blackboard>(); }
  template <class T>
  void set(const std::string& key, const T& value) { entries["{" + key + "}"] = Any(value); }
  std::map<std::string, Any> entries;
};

struct NodeConfig {
  std::shared_ptr<Blackboard> blackboard;
  std::map<std::string, std::string> input_ports;
};

class TreeNode {
 public:
  TreeNode(const std::string& name, const NodeConfig& config) : name_(name), config_(config) {}
  virtual ~TreeNode() = default;
  static bool isBlackboardPointer(const std::string& text) { return text[0] == '{'; }
  const std::string& name() const { return name_; }
  const NodeConfig& config() const { return config_; }
  int UID() const { return 0; }
  NodeStatus status() const { return status_; }
  NodeStatus executeTick() { return status_ = tick(); }
  void haltNode() { halt(); }
  bool getInput(const std::string& port, Any& value) const {
    value = config_.blackboard->entries[config_.input_ports.at(port)];
    return true;
  }

 protected:
  virtual NodeStatus tick() = 0;
  virtual void halt() { resetStatus(); }
  void setStatus(NodeStatus status) { status_ = status; }
  void resetStatus() { status_ = NodeStatus::IDLE; }

 private:
  std::string name_;
  NodeConfig config_;
  NodeStatus status_ = NodeStatus::IDLE;
};

using ConditionNode = TreeNode;

class DecoratorNode : public TreeNode {
 public:
  using TreeNode::TreeNode;
  void setChild(TreeNode* child) { child_ = child; }
  TreeNode* child() { return child_; }
  void halt() override {
    child_->haltNode();
    resetStatus();
  }

 private:
  TreeNode* child_ = nullptr;
};

struct BehaviorTreeFactory {
  template <class Node>
  void registerNodeType(const std::string&) { Node::providedPorts(); }
};

}  // namespace BT
