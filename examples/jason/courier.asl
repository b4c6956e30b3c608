// A courier whose route fills with jams, and who loses 4 seconds each time that it plans a new one.
// docs/how-to/jason.md has the commands.

log_file("log.csv").  // none records nothing
state(0, 0, 0).       // jams, distance, time

!work.

+!work
   <- .set_random_seed(1);
      for (.range(Shift, 1, 50)) {
         while (state(_, _, Now) & Now < 300 * Shift) { !decide(Shift); !drive; }
      }
      ?state(_, Distance, Time);
      .print("Mean speed: ", Distance / Time);
      .stopMAS.

+!decide(Shift)
    : state(Jams, Distance, Time) & log_file(Log) & .nth(Shift mod 2, [sun, rain], Weather) &
      policy.when([jams(Jams), weather(Weather)],
                  [log(Log), reward(Distance), clock(Time), episode(Shift), exploration(0.1)])
   <- -+state(0, Distance, Time + 4).
+!decide(_).

+!drive
    : state(Jams, Distance, Time) & .random(Luck)
   <- -+state(Jams + math.floor(Luck + 0.1), Distance + 1 / (1 + Jams), Time + 1).
