"""C++ and Java give Python's answers. All the policies share one program in each language."""

import json
import re
import warnings
from pathlib import Path

import pytest
from exports import cases
from exports.compilers import compile_cpp, compile_java, run, run_java

import bdi_pomdp as bp

HERE = Path(__file__).parent
POLICIES = cases.policies()

# A second translation unit, with the calls that a user would write, after headers full of macros.
OBVIOUS_CPP = """
#include <cassert>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <string>
#include <vector>
#include "Courier.hpp"
#include "Courier.hpp"
#include "time.hpp"
#include "9 方.hpp"
#include "paper.hpp"
#include "controller-1.hpp"
#include "Horizon.hpp"

static_assert(SIGINT > 0);
static_assert(noexcept(Courier::reconsider({})) && std::is_trivially_copyable_v<Courier::Features>);

[[maybe_unused]] static const bool checked = [] {
  Courier::Features f;
  assert(!Courier::valid(f) && Courier::reconsider(f) && Courier::action(f).empty());
  f.blocked = true;
  f.distance = 3;
  f.wind = 2.5;
  f.moves = "anything";
  f.road = std::string("mud");
  assert(!Courier::reconsider(f) && Courier::action(f) == "act");
  f.road = std::optional<std::string>("ice");
  assert(Courier::valid(f) && Courier::reconsider(f));
  f.blocked = false;
  f.road = static_cast<const char*>(nullptr);
  assert(Courier::reconsider(f) && !Courier::reconsider({0, false, "tar", 1}));
  paper::Features cells;
  cells.agent = {0, 0};
  cells.closest = {0, 1};
  cells.intention = std::nullopt;
  assert(paper::reconsider(cells));
  assert(controller_1::step(controller_1::start, 0) >= 0);
  const double uniform[] = {0.25, 0.25, 0.25, 0.25};
  assert(Horizon::action({0.25, 0.25, 0.25, 0.25}) == Horizon::action(uniform, 2));
  return true;
}();
"""
OBVIOUS_JAVA = """
public class Obvious {
  public static void main(String[] arguments) throws Exception {
    Courier.Features f = new Courier.Features();
    f.blocked = true;
    f.distance = 3;
    f.wind = 2.5;
    f.road = "mud";
    assert !Courier.reconsider(f) && Courier.action(f).equals("act");
    f.road = null;
    assert Courier.reconsider(f);
    Ages.Features cells = new Ages.Features();
    cells.agent = new Ages.Cell(0, 0);
    cells.closest_age = 3;
    assert !Ages.reconsider(cells) && Numbered.step(Numbered.START, "x") == 0;
    Driver.main(arguments);
  }
}
"""


@pytest.fixture(scope="module")
def asked():
    return {name: cases.questions(policy) for name, policy in POLICIES.items()}


@pytest.fixture(scope="module")
def expected(asked):
    return {name: list(cases.answers(policy, asked[name])) for name, policy in POLICIES.items()}


def export_all(folder, suffix, declaration):
    """The name that each file declares."""
    with warnings.catch_warnings(action="ignore", category=bp.Note):
        for name, policy in POLICIES.items():
            bp.export(policy, folder / f"{name}{suffix}")
    texts = ((folder / f"{name}{suffix}").read_text(encoding="utf-8") for name in POLICIES)
    return [re.search(declaration, text, re.MULTILINE)[1] for text in texts]


def word(value, encoding):
    if isinstance(value, str):
        return "t" + value.encode(encoding, "surrogatepass").hex()
    if isinstance(value, tuple):
        return "c{},{}".format(*value)
    if isinstance(value, float):
        return "d" + json.dumps(value)
    return "-" if value is None else f"{'b' if isinstance(value, bool) else 'i'}{value:d}"


def script(asked, encoding):
    return "".join(
        " ".join([str(number), method, *(word(value, encoding) for value in given)]) + "\n"
        for number, questions in enumerate(asked.values())
        for method, given in questions
    )


def by_policy(printed, asked):
    lines = iter(printed.splitlines())
    return {name: [next(lines) for _ in questions] for name, questions in asked.items()}


def cpp_case(policy, header):
    if policy.kind == "controller":
        return """Observation seen; set(seen, words[1]);
            const int node = number(words[0]), next = step(node, seen);
            say(next >= 0, next, next >= 0 ? action(node) : "");"""
    if policy.kind == "alpha-vectors":
        return """std::vector<double> belief; const int left = number(words[0]);
            for (std::size_t at = 1; at < words.size(); ++at) belief.push_back(number(words[at]));
            say(action_index(belief, left) >= 0, value(belief, left), action(belief, left));"""
    body = re.search(r"^struct Features \{\n(.*?)^\};", header, re.MULTILINE | re.DOTALL)[1]
    fields = ", ".join(f"x{n}" for n, _ in enumerate(re.findall(r"(?m)^  \w", body)))
    setting = f"auto& [{fields}] = f; set_all(words, {fields});"
    table = f"Features f; {setting} say(valid(f), action_index(f), action(f));"
    if policy.reconsiders:
        table += 'if (reconsider(f) != (action(f) != "act")) std::abort();'
    if policy.kind == "table":
        return table
    return f"""static PaceEstimator pace;
        const double first = number(words[0]), second = number(words[1]);
        if (method == "table") {{ {table} }}
        else if (method == "look") std::printf("%d\\n", should_look(first, second));
        else if (pace.observe(first, second)) std::printf("%.17g\\n", pace.dynamism);"""


@pytest.fixture(scope="module")
def cpp(tmp_path_factory, asked):
    folder = tmp_path_factory.mktemp("cpp")
    namespaces = export_all(folder, ".hpp", r"^namespace (\w+)")
    lines = [f'#include "{name}.hpp"' for name in POLICIES]
    lines.append('#include "driver.hpp"')
    for namespace, (name, policy) in zip(namespaces, POLICIES.items(), strict=True):
        case = cpp_case(policy, (folder / f"{name}.hpp").read_text(encoding="utf-8"))
        signature = "void ask([[maybe_unused]] const std::string& method, const Words& words)"
        lines.append(f"namespace {namespace} {{ {signature} {{\n{case}\n}} }}")
    lines.append("void ask(int n, const std::string& method, const Words& words) {")
    lines += [f"if (n == {n}) {each}::ask(method, words);" for n, each in enumerate(namespaces)]
    (folder / "main.cpp").write_text("\n".join([*lines, "}\n"]), encoding="utf-8")
    (folder / "obvious.cpp").write_text(OBVIOUS_CPP, encoding="utf-8")
    program = compile_cpp(folder, "-D_GLIBCXX_ASSERTIONS", f"-I{HERE}", "main.cpp", "obvious.cpp")
    return by_policy(run(folder, program, given=script(asked, "utf-8")), asked)


@pytest.fixture(scope="module")
def java(tmp_path_factory, asked):
    folder = tmp_path_factory.mktemp("java")
    classes = export_all(folder, ".java", r"^(?:public )?final class (\w+)")
    # In an ASCII locale, javac cannot open a file with such a name.
    (folder / "9 方.java").rename(folder / "9.java")
    (folder / "Obvious.java").write_text(OBVIOUS_JAVA, encoding="utf-8")
    compile_java(folder, "--release", "8", HERE / "Driver.java", *folder.glob("*.java"))
    return by_policy(
        run_java(folder, "-ea", "Obvious", *classes, given=script(asked, "utf-16-be")), asked
    )


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("language", ["cpp", "java"])
def test_the_answers_are_python_s(request, asked, expected, language, name):
    found = request.getfixturevalue(language)[name]
    assert expected[name].count("refused") < 0.8 * len(found)
    for question, wanted, line in zip(asked[name], expected[name], found, strict=True):
        answer = line if line.startswith("refused") else list(map(float, line.split()))
        assert answer == wanted or answer == pytest.approx(wanted, rel=1e-9), question
