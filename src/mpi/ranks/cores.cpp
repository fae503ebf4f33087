#include "mpi/ranks/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "support/environment.hpp"
#include "support/system_files.hpp"
#include "support/thread_limit.hpp"

namespace dsl::detail {
namespace openmp {

int place_count() asm("omp_get_num_places");
int cores_in_place(int place) asm("omp_get_place_num_procs");
void list_cores_of_place(int place, int* cores) asm("omp_get_place_proc_ids");

}  // namespace openmp

namespace {

/// As many as Linux can be built for.
constexpr int most_cores = 8192;

/// For each core, how many ranks may use it.
using CoreUse = std::vector<int>;

void mark_cores_of(pid_t process, CoreUse& use) {
  std::array<cpu_set_t, most_cores / CPU_SETSIZE> mask = {};
  if (sched_getaffinity(process, sizeof mask, mask.data()) != 0) return;
  for (int core = 0; core < most_cores; ++core) {
    if (CPU_ISSET_S(core, sizeof mask, mask.data())) use[core] = 1;
  }
}

/// If OpenMP binds threads, this one has only the first of its places.
CoreUse own_cores() {
  CoreUse use(most_cores);
  mark_cores_of(0, use);
  for (int place = 0; place < openmp::place_count(); ++place) {
    std::vector<int> cores(openmp::cores_in_place(place));
    openmp::list_cores_of_place(place, cores.data());
    for (const int core : cores) use.at(core) = 1;
  }
  return use;
}

int launchers_core_count(CoreUse own) {
  mark_cores_of(getppid(), own);
  return static_cast<int>(std::ranges::count(own, 1));
}

/// MPI has no local call for this, so it is what the launchers of Open MPI, MPICH and MVAPICH say.
int launched_rank_count() {
  int count = 1;
  for (const char* name :
       {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE"}) {
    const std::string text = environment(name);
    if (std::from_chars(text.data(), text.data() + text.size(), count).ec == std::errc()) break;
  }
  return count;
}

/// Returns how many ranks are on this node.
int add_up_over_node(const Communicator& ranks, CoreUse& use) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(ranks.handle(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int size = 0;
  MPI_Comm_size(node, &size);
  MPI_Allreduce(MPI_IN_PLACE, use.data(), most_cores, MPI_INT, MPI_SUM, node);
  MPI_Comm_free(&node);
  return size;
}

}  // namespace

int threads_for_a_rank(const NodeLoad& node) {
  double cores = 0;
  for (const int ranks : node.ranks_on_my_cores) cores += 1.0 / ranks;
  const int all_ranks = std::max(node.seen_ranks, node.launched_ranks);
  // The ranks that it cannot see are taken to be spread evenly.
  if (all_ranks > node.seen_ranks) cores = std::min(cores, 1.0 * node.launchers_cores / all_ranks);
  if (node.containers_cores) cores = std::min(cores, *node.containers_cores / all_ranks);
  constexpr double rounding = 1e-6;  // six thirds may add up to less than two
  return std::max(1, static_cast<int>(cores + rounding));
}

void share_cores(const Communicator& ranks) {
  CoreUse own, all;
  ranks.together([&] { all = own = own_cores(); });
  const int seen_ranks = add_up_over_node(ranks, all);
  ranks.together([&] {
    std::vector<int> on_my_cores;
    for (int core = 0; core < most_cores; ++core) {
      if (own[core] != 0) on_my_cores.push_back(all[core]);
    }
    if (on_my_cores.empty() || !environment("OMP_NUM_THREADS").empty()) return;
    const int share = threads_for_a_rank({on_my_cores, seen_ranks, launched_rank_count(),
                                          launchers_core_count(own), container_cores()});
    // An earlier communicator may have shown more of the node.
    most_default_threads = std::min(most_default_threads.load(), share);
  });
}

}  // namespace dsl::detail
