// A policy, exported by bdi-pomdp. It needs Java 8 and nothing else.
//
// A table of 4 states over has_plan, blocked.
// decisions  agrees  rule
//     50.0%    100%  deliberate when not has_plan
//     25.0%    100%  act when has_plan and not blocked
//     25.0%    100%  deliberate when has_plan and blocked
// The rules give the table's answer in 100% of the decisions and 100% of the states met.

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.DataFormatException;
import java.util.zip.Inflater;

public final class When {
  /** What the policy decides on. An Object takes text, a number, a boolean, or null for none. */
  public static final class Features {
    public boolean has_plan = true; // set it to false when there is no plan
    public boolean blocked;
  }

  /** Whether to plan again. Throws IllegalArgumentException for NaN or a value out of range. */
  public static boolean reconsider(Features features) {
    return actionIndex(features) == 1;
  }

  /** The action's name. Throws IllegalArgumentException for NaN or a value out of range. */
  public static String action(Features features) {
    return ACTIONS[actionIndex(features)];
  }

  /** The action's place among the policy's actions. */
  public static int actionIndex(Features f) {
    int i0 = f.has_plan ? 1 : 0;
    if (i0 < 0) require(-1, "has_plan", f.has_plan);
    int i1 = f.blocked ? 1 : 0;
    if (i1 < 0) require(-1, "blocked", f.blocked);
    long state = i0;
    state = state * 2 + i1;
    return entry(state);
  }

  private When() {}

  private static int require(int index, String name, Object value) {
    if (index < 0) throw new IllegalArgumentException(name + " cannot be " + value);
    return index;
  }

  private static int entry(long state) {
    long bit = state * ENTRY_BITS;
    return (int) (ENTRIES[(int) (bit >> 6)] >>> bit & (1L << ENTRY_BITS) - 1);
  }

  /** The count of edges at or below a number. Adding 0 makes -0.0 sort as 0.0 does. */
  private static int bin(double[] edges, double number, String name) {
    if (Double.isNaN(number)) require(-1, name, number);
    int place = Arrays.binarySearch(edges, number + 0.0);
    return place < 0 ? -1 - place : place + 1;
  }

  private static final int ENTRY_BITS = 1;
  private static final String[] ACTIONS = {"act", "deliberate"};
  private static final long[] ENTRIES = {0xbL};
}
