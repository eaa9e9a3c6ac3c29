// Reads a sound file for the speech samples, with libsndfile and libsamplerate.
#pragma once

#include <samplerate.h>
#include <sndfile.hh>

#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

inline constexpr int sample_rate = 16000;

/// As one channel at `sample_rate`, from -1 to 1.
inline std::vector<float> read_sound(const std::string& path) {
  SndfileHandle file(path);
  if (file.error() != 0) throw std::runtime_error("cannot read " + path + ": " + file.strError());
  std::vector<float> sound;
  for (std::vector<float> frame(file.channels()); file.readf(frame.data(), 1) == 1;)
    sound.push_back(std::reduce(frame.begin(), frame.end()) / static_cast<float>(frame.size()));
  if (file.samplerate() == sample_rate || sound.empty()) return sound;

  const double ratio = static_cast<double>(sample_rate) / file.samplerate();
  std::vector<float> resampled(std::lround(ratio * static_cast<double>(sound.size())) + 1);
  SRC_DATA job{.data_in = sound.data(),
               .data_out = resampled.data(),
               .input_frames = std::ssize(sound),
               .output_frames = std::ssize(resampled),
               .src_ratio = ratio};
  if (const int error = src_simple(&job, SRC_SINC_MEDIUM_QUALITY, 1))
    throw std::runtime_error("cannot resample " + path + ": " + src_strerror(error));
  resampled.resize(job.output_frames_gen);
  return resampled;
}
