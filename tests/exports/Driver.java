import java.io.*;
import java.lang.reflect.*;
import java.util.*;

/** Puts the questions on standard input to the exported classes that it is given. */
public class Driver {
  static final Map<Class<?>, Object> PACES = new HashMap<>();

  /** A word is a value after a letter for its type. */
  static Object value(String word, Class<?> type) throws Exception {
    String rest = word.substring(1);
    switch (word.charAt(0)) {
      case 'b':
        return rest.equals("1");
      case 'i':
        return type == int.class ? (Object) Integer.valueOf(rest) : (Object) Long.valueOf(rest);
      case 'd':
        return Double.valueOf(rest);
      case 'c':
        String[] parts = rest.split(",");
        return type.getConstructors()[0].newInstance(new Object[] {
          Integer.valueOf(parts[0]), Integer.valueOf(parts[1])});
      case 't':
        char[] text = new char[rest.length() / 4];
        for (int i = 0; i < text.length; i++) {
          text[i] = (char) Integer.parseInt(rest.substring(4 * i, 4 * i + 4), 16);
        }
        return new String(text);
      default:
        return null;
    }
  }

  static Object call(Class<?> policy, String name, Object... given) throws Exception {
    for (Method method : policy.getMethods()) {
      if (method.getName().equals(name) && method.getParameterCount() == given.length) {
        return method.invoke(null, given);
      }
    }
    throw new NoSuchMethodException(name);
  }

  static String hash(Object action) {
    int sum = 0;
    for (char c : ((String) action).toCharArray()) sum += c < 128 ? c : 0;
    return " " + sum;
  }

  static Object inner(Class<?> policy, String name) throws Exception {
    return Class.forName(policy.getName() + "$" + name).getConstructor().newInstance();
  }

  static String ask(Class<?> policy, String method, String[] words) throws Exception {
    if (method.equals("table")) {
      Object features = inner(policy, "Features");
      Field[] fields = features.getClass().getFields();
      for (int i = 0; i < words.length; i++) {
        fields[i].set(features, value(words[i], fields[i].getType()));
      }
      return call(policy, "actionIndex", features) + hash(call(policy, "action", features));
    }
    Object first = value(words[0], int.class), second = value(words[1], Object.class);
    if (method.equals("step")) {
      return call(policy, "step", first, second) + hash(call(policy, "action", first));
    }
    if (method.equals("look")) return (Boolean) call(policy, "shouldLook", first, second) ? "1" : "0";
    if (method.equals("observe")) {
      if (!PACES.containsKey(policy)) PACES.put(policy, inner(policy, "PaceEstimator"));
      Object pace = PACES.get(policy);
      pace.getClass().getMethod("observe", int.class, double.class).invoke(pace, first, second);
      return "" + pace.getClass().getField("dynamism").get(pace);
    }
    double[] belief = new double[words.length - 1];
    for (int i = 1; i < words.length; i++) belief[i - 1] = (Double) value(words[i], null);
    return call(policy, "value", belief, first) + hash(call(policy, "action", belief, first));
  }

  public static void main(String[] names) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    StringBuilder output = new StringBuilder();
    for (String line; (line = input.readLine()) != null; output.append('\n')) {
      String[] words = line.split(" ");
      Class<?> policy = Class.forName(names[Integer.parseInt(words[0])]);
      try {
        output.append(ask(policy, words[1], Arrays.copyOfRange(words, 2, words.length)));
      } catch (InvocationTargetException error) {
        if (!(error.getCause() instanceof IllegalArgumentException)) throw error;
        output.append("refused");
      }
    }
    System.out.print(output);
  }
}
