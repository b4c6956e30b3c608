"""A stand-in for the little of Jason 3 that the internal action uses, and a way to call that."""

SOURCES = {
    "jason.JasonException": """public class JasonException extends Exception {
        static final long serialVersionUID = 1;
        public JasonException(String message) { super(message); } }""",
    "jason.asSemantics.Unifier": "public class Unifier {}",
    "jason.asSemantics.DefaultInternalAction": """public abstract class DefaultInternalAction {
        public abstract int getMinArgs();
        public abstract int getMaxArgs();
        protected void checkArguments(jason.asSyntax.Term[] args) {}
        public abstract Object execute(TransitionSystem ts, Unifier un, jason.asSyntax.Term[] args)
            throws Exception; }""",
    "jason.asSemantics.TransitionSystem": """public class TransitionSystem {
        public Object event;
        public TransitionSystem getC() { return this; }
        public TransitionSystem getAgArch() { return this; }
        public Object getSelectedEvent() { return event; }
        public int getCycleNumber() { return 0; }
        public String getAgName() { return "bob"; } }""",
    "jason.asSyntax.Term": """public interface Term {
        default boolean isList() { return this instanceof ListTerm; }
        default boolean isString() { return this instanceof StringTerm; }
        default boolean isNumeric() { return this instanceof NumberTerm; }
        default boolean isStructure() { return this instanceof Literal; }
        default boolean isGround() { return true; } }""",
    "jason.asSyntax.NumberTerm": "public interface NumberTerm extends Term { double solve(); }",
    "jason.asSyntax.StringTerm": "public interface StringTerm extends Term { String getString(); }",
    "jason.asSyntax.ListTerm": """public class ListTerm extends java.util.ArrayList<Term>
        implements Term { static final long serialVersionUID = 1; }""",
    "jason.asSyntax.Literal": """public class Literal implements Term {
        final String functor; final ListTerm terms;
        public Literal(String functor, ListTerm all) { this.functor = functor; terms = all; }
        public String getFunctor() { return functor; }
        public int getArity() { return terms.size(); }
        public Term getTerm(int at) { return terms.get(at); } }""",
    # A line is `new ACTION`, `ask [ FEATURES ] [ OPTIONS ]` with words apart, or `again`.
    "test.Caller": """import jason.asSemantics.*; import jason.asSyntax.*; import java.util.*;
    public class Caller {
      static ListTerm terms(Iterator<String> words) {
        ListTerm terms = new ListTerm();
        for (String next; words.hasNext() && !(next = words.next()).matches("[])]");) {
          String word = next;
          if (word.equals("[")) terms.add(terms(words));
          else if (word.endsWith("(")) terms.add(new Literal(word.replace("(", ""), terms(words)));
          else if (word.startsWith("$")) terms.add((StringTerm) () -> word.substring(1));
          else if (word.matches("[a-z]+")) terms.add(new Literal(word, new ListTerm()));
          else terms.add((NumberTerm) () -> Double.parseDouble(word));
        }
        return terms;
      }
      public static void main(String[] arguments) throws Exception {
        DefaultInternalAction action = null;
        TransitionSystem ts = new TransitionSystem();
        Term[] args = null;
        for (Scanner input = new Scanner(System.in); input.hasNextLine();) {
          Iterator<String> words = Arrays.asList(input.nextLine().split("\\t")).iterator();
          String verb = words.next();
          if (verb.equals("new")) {
            Class<?> found = Class.forName("policy." + words.next());
            action = (DefaultInternalAction) found.getConstructor().newInstance();
            continue;
          }
          if (verb.equals("ask")) ts.event = args = terms(words).toArray(new Term[0]);
          try { System.out.println(action.execute(ts, null, args)); }
          catch (jason.JasonException error) { System.out.println(error.getMessage()); }
        }
      } }""",
}


def write(folder):
    """The files' paths."""
    for name, source in SOURCES.items():
        package, _, stem = name.rpartition(".")
        path = folder / f"{stem}.java"
        path.write_text(f"package {package};\n{source}\n", encoding="utf-8")
        yield path


def words(value):
    """A dict is a list of name(Value), and a tuple a list."""
    if isinstance(value, dict):
        items = (
            [f"{name}(", *words(each), ")"] if name.isidentifier() else words((name, each))
            for name, each in value.items()
        )
        return ["[", *(word for item in items for word in item), "]"]
    if isinstance(value, tuple):
        return ["[", *(word for each in value for word in words(each)), "]"]
    if isinstance(value, str):
        return [f"${value}"]
    return [str(value).lower().replace("nan", "NaN").replace("-inf", "-Infinity")]
