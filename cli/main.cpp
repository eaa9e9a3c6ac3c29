// Turns every way of failing into a message and an exit code.
#include <csignal>
#include <ingot/ingot.hpp>
#include <new>

#include "cli/commands/commands.hpp"
#include "cli/output/console.hpp"
#include "compiler/support/error.hpp"

namespace ingot::cli {
namespace {

ExitCode report_bug(const std::exception& error) {
  log_error(error.what(), "this is a bug in Ingot; please report it, with the command and the model");
  return ExitCode::bug;
}

ExitCode run_and_report(int argc, char** argv) {
  try {
    const ExitCode code = run_command_line(argc, argv);
    flush_results();
    return code;
  } catch (const UsageError& error) {
    log_error(error.what(), error.hint());
    return ExitCode::usage;
  } catch (const Error& error) {
    log_error(error.what(), error.hint());
  } catch (const RuntimeError& error) {
    if (error.status() == INGOT_INTERNAL_ERROR) return report_bug(error);
    log_error(error.what());
  } catch (const std::bad_alloc&) {
    log_error("out of memory");
  } catch (const std::exception& error) {
    return report_bug(error);
  }
  return ExitCode::refused;
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files is then reported, as a full disk is
  return static_cast<int>(ingot::cli::run_and_report(argc, argv));
}
