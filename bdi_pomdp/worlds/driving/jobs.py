"""The work of each mission: how jobs arrive, how they are done, and how they are missed."""

import math

from bdi_pomdp.worlds.city.beliefs import Job
from bdi_pomdp.worlds.driving.buildings import Buildings
from bdi_pomdp.worlds.driving.cars import SPACING, Car
from bdi_pomdp.worlds.driving.streets import SIREN_RANGE, Streets
from bdi_pomdp.worlds.driving.vehicle import LENGTH, PERIOD
from bdi_pomdp.worlds.streams import pick, scramble, uniform

# Metres from a door within which the vehicle must stand.
REACH = 5.0
SUSPECT_PACE = 1.15
# The mean over a junction, with the time lost by slowing down and giving way.
SUSPECT_JUNCTION_SPEED = 3.0


class Jobs:
    """Origins and destinations are buildings. Table 2 has no control for loading: standing does it.

    Packages are aboard from the start, passengers and patients must be fetched.
    """

    def __init__(self, streets: Streets, buildings: Buildings, key: int, hospital: int) -> None:
        self._streets, self._buildings, self._key = streets, buildings, key
        self._mission = mission = streets.settings.work
        self._hospital = hospital if mission.passengers and mission.emergency else None
        self.open: dict[int, Job] = {}
        self.offered = self.finished = self.errors = 0
        self.served: set[tuple[int, bool]] = set()
        """Each stop that was made: the job, and whether it was aboard before."""
        self.ended: list[Job] = []
        """Those that were carried to their end, on time or not."""
        self.durations: list[float] = []
        """From boarding, or else from the offer, to the end of each of them."""
        self._boarded: dict[int, float] = {}
        self._stood = 0.0
        self._next_offer = math.inf if streets.settings.mission == "joy-ride" else 0.0
        self._next_event = self._next_offer

    def now(self) -> tuple[Job, ...]:
        return tuple(self.open.values())

    def advance(self) -> None:
        if self._streets.seconds >= self._next_event:
            self._offer_and_withdraw()
        self._work()

    def _work(self) -> None:
        streets = self._streets
        self._stood = 0 if streets.vehicle.speed or streets.inside else self._stood + PERIOD
        if self._stood < self._mission.stop_seconds:
            return
        place, taken = streets.vehicle.position, any(job.aboard for job in self.open.values())
        for job in self.open.values():
            way, along = self._buildings.door(job.destination if job.aboard else job.origin)
            at_door = way is streets.way and abs(place.real - along) <= REACH
            if at_door and way.lane_at(place.imag) == 0 and (job.aboard or not taken):
                self.served.add((job.number, job.aboard))
                self._stood = 0
                (self._finish if job.aboard else self._board)(job)
                return

    def _board(self, job: Job) -> None:
        deadline = math.inf if self._mission.due_at_pick_up else job.deadline
        self.open[job.number] = job._replace(aboard=True, deadline=deadline)
        self._boarded[job.number] = self._streets.seconds

    def _finish(self, job: Job) -> None:
        now = self._streets.seconds
        self.finished += now <= job.deadline
        self.errors += now > job.deadline
        self.ended.append(job)
        self.durations.append(now - self._boarded.pop(job.number, job.offered))
        self._close(job)

    def _close(self, job: Job) -> None:
        del self.open[job.number]

    def _offer_and_withdraw(self) -> None:
        now = self._streets.seconds
        while self._next_offer <= now:
            self._offer()
        self._next_event = self._next_offer
        for job in tuple(self.open.values()):
            if job.deadline >= now:
                self._next_event = min(self._next_event, job.deadline)
            elif job.number not in self._boarded:
                self.errors += 1
                self._close(job)

    def _offer(self) -> Job:
        number, mission, tick = self.offered, self._mission, self._streets.settings.tick_seconds
        gap, life, one, other = (uniform(self._key, 4 * number + draw) for draw in range(4))
        destination = self._building(other) if self._hospital is None else self._hospital
        deadline = self._next_offer + pick(*mission.life, life) * tick
        aboard = not (mission.passengers or mission.emergency)
        job = Job(number, self._building(one), destination, self._next_offer, deadline, aboard)
        self.open[number], self.offered = job, number + 1
        self._next_offer += pick(*mission.gestation, gap) * tick
        return job

    def _building(self, chance: float) -> int:
        layout = self._streets.layout
        road, rest = divmod(chance * len(layout.roads.end), 1)
        houses = self._buildings.along(layout.way(int(road)))
        return houses[int(rest * len(houses))]


class Chases(Jobs):
    """Each job is a speeding car. It pulls over for the siren, and is ticketed once overtaken."""

    def __init__(self, streets: Streets, buildings: Buildings, key: int, hospital: int) -> None:
        super().__init__(streets, buildings, key, hospital)
        self.suspects: dict[int, Car] = {}

    def now(self) -> tuple[Job, ...]:
        """The radio gives the building that each suspect is passing."""
        jobs = []
        for number, car in self.suspects.items():
            houses = self._buildings.along(car.way)
            index = min(max(int(car.along / car.way.length * len(houses)), 0), len(houses) - 1)
            jobs.append(self.open[number]._replace(origin=houses[index]))
        return tuple(jobs)

    def _offer(self) -> Job:
        job = super()._offer()
        way, along = self._buildings.door(job.origin)
        key = scramble(self._key, -1 - job.number)
        self.suspects[job.number] = Car(key, way, 0, along, way.limit, SUSPECT_PACE)
        return job

    def _close(self, job: Job) -> None:
        super()._close(job)
        self._streets.cars.remove(self.suspects.pop(job.number))

    def _work(self) -> None:
        streets, cars = self._streets, self._streets.cars
        for number, car in tuple(self.suspects.items()):
            along = streets.way.length if streets.inside else streets.vehicle.position.real
            lead = car.along - along if car.way is streets.way else math.inf
            if not car.pace:
                if lead < LENGTH:
                    self._finish(self.open[number])
            elif not cars.in_play(car):
                if 0 < lead < SIREN_RANGE and car.along < car.way.length:
                    cars.pull_over(car)
                else:
                    self._roam(car)

    def _roam(self, car: Car) -> None:
        """Out of play, only jams and junctions hold a suspect up."""
        car.speed = self._streets.cars.top_speed(car.way) * car.pace
        if car.along < 0:
            car.speed = min(car.speed, SUSPECT_JUNCTION_SPEED)
        car.along += car.speed * PERIOD
        if car.along > car.way.length:
            self._streets.cars.turn(car)
        elif SPACING < car.along < car.way.length - 2 * SPACING and not self._streets.inside:
            self._streets.cars.merge(car)
