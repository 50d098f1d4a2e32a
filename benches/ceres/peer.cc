// Solves a BAL or g2o file with Ceres 2.2, with the residuals of the examples `bundle_adjustment`
// and `pose_graph`. It stops by itself, or as soon as S is down to TARGET.
//
// Usage: peer FILE LINEAR_SOLVER RADIUS THREADS TARGET
//
// RADIUS is that of the first trust region. Only the call of Solve is timed. S has no factor 1/2.

#include <ceres/ceres.h>
#include <ceres/rotation.h>

#include <Eigen/Geometry>
#include <array>
#include <cstdio>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

template <int N>
using Square = Eigen::Matrix<double, N, N>;

struct Pixel {
  std::array<double, 2> seen;

  template <typename T>
  bool operator()(const T* camera, const T* point, T* residuals) const {
    T local[3];
    ceres::AngleAxisRotatePoint(camera, point, local);
    const T nearness = -1.0 / (local[2] + camera[5]);
    const T image[2] = {(local[0] + camera[3]) * nearness, (local[1] + camera[4]) * nearness};
    const T square = image[0] * image[0] + image[1] * image[1];
    const T gain = camera[6] * (1.0 + square * (camera[7] + square * camera[8]));
    for (int k = 0; k < 2; ++k) residuals[k] = gain * image[k] - seen[k];
    return true;
  }
};

// Multiplies by the upper triangle, without its zeros.
template <typename T, int N>
void Weigh(const Square<N>& root, const T* error, T* residuals) {
  for (int i = 0; i < N; ++i) {
    residuals[i] = root(i, i) * error[i];
    for (int j = i + 1; j < N; ++j) residuals[i] += root(i, j) * error[j];
  }
}

struct Planar {
  static constexpr int kSize = 3, kDimensions = 3;
  std::array<double, kSize> motion;
  Square<kDimensions> root;

  template <typename T>
  bool operator()(const T* from, const T* to, T* residuals) const {
    const Eigen::Matrix<T, 2, 1> shift(to[0] - from[0], to[1] - from[1]);
    const Eigen::Matrix<T, 2, 1> seen = Eigen::Rotation2D<T>(-from[2]) * shift;
    const T x = seen[0] - motion[0], y = seen[1] - motion[1], turn = to[2] - from[2] - motion[2];
    const double sine = std::sin(motion[2]), cosine = std::cos(motion[2]);
    const T error[] = {cosine * x + sine * y, cosine * y - sine * x,
                       turn - 2 * M_PI * ceres::floor(turn / (2 * M_PI) + 0.5)};
    Weigh(root, error, residuals);
    return true;
  }
};

struct Spatial {
  static constexpr int kSize = 7, kDimensions = 6;
  std::array<double, kSize> motion;
  Square<kDimensions> root;

  template <typename T>
  bool operator()(const T* from, const T* to, T* residuals) const {
    using Vector = Eigen::Matrix<T, 3, 1>;
    using Rotation = Eigen::Quaternion<T>;
    const Rotation back = Rotation(from + 3).conjugate();
    const Rotation undo = Eigen::Quaterniond(&motion[3]).conjugate().cast<T>();
    const Vector seen = back * (Vector(to) - Vector(from));
    const Vector shift = undo * Vector(seen - Eigen::Vector3d(motion.data()));
    Rotation turn = undo * (back * Rotation(to + 3));
    if (turn.w() < 0.0) turn.coeffs() = -turn.coeffs();
    const T error[] = {shift[0], shift[1], shift[2], turn.x(), turn.y(), turn.z()};
    Weigh(root, error, residuals);
    return true;
  }
};

// Owns the values that the problem points to. A map's entries never move.
struct Scene {
  std::map<long, std::array<double, 9>> poses;
  std::vector<std::array<double, 3>> points;
  ceres::Problem problem;
};

void ReadBundle(std::istream& in, Scene& scene) {
  long cameras = 0, points = 0, observations = 0;
  in >> cameras >> points >> observations;
  scene.points.resize(points);
  for (long camera, point; observations-- > 0 && in >> camera >> point;) {
    auto* pixel = new Pixel;
    in >> pixel->seen[0] >> pixel->seen[1];
    scene.problem.AddResidualBlock(new ceres::AutoDiffCostFunction<Pixel, 2, 9, 3>(pixel), nullptr,
                                   scene.poses[camera].data(), scene.points.at(point).data());
  }
  for (long camera = 0; camera < cameras; ++camera) {
    for (double& value : scene.poses[camera]) in >> value;
  }
  for (auto& point : scene.points) in >> point[0] >> point[1] >> point[2];
}

void ReadPose(std::istream& in, int size, double* pose) {
  for (int k = 0; k < size; ++k) in >> pose[k];
  if (size == Spatial::kSize) Eigen::Map<Eigen::Vector4d>(pose + 3).normalize();
}

template <typename Edge>
void ReadEdge(std::istream& in, double* from, Scene& scene) {
  constexpr int kSize = Edge::kSize, kDimensions = Edge::kDimensions;
  auto* edge = new Edge;
  long to;
  in >> to;
  ReadPose(in, kSize, edge->motion.data());
  Square<kDimensions> information = Square<kDimensions>::Zero();
  for (int row = 0; row < kDimensions; ++row) {
    for (int column = row; column < kDimensions; ++column) in >> information(column, row);
  }
  edge->root = information.llt().matrixU();
  scene.problem.AddResidualBlock(
      new ceres::AutoDiffCostFunction<Edge, kDimensions, kSize, kSize>(edge), nullptr, from,
      scene.poses[to].data());
}

// False if a pose has no start.
bool ReadPoseGraph(std::istream& file, Scene& scene) {
  ceres::Manifold* manifold = nullptr;
  size_t starts = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream in(line);
    std::string tag;
    long id;
    if (!(in >> tag >> id)) continue;
    double* pose = scene.poses[id].data();
    if (tag == "VERTEX_SE2" || tag == "VERTEX_SE3:QUAT") {
      ReadPose(in, tag == "VERTEX_SE2" ? Planar::kSize : Spatial::kSize, pose);
      ++starts;
    } else if (tag == "EDGE_SE2") {
      ReadEdge<Planar>(in, pose, scene);
    } else if (tag == "EDGE_SE3:QUAT") {
      ReadEdge<Spatial>(in, pose, scene);
      if (!manifold) {
        manifold =
            new ceres::ProductManifold<ceres::EuclideanManifold<3>, ceres::EigenQuaternionManifold>;
      }
    }
  }
  if (starts == 0 || starts != scene.poses.size()) return false;
  for (auto& [id, pose] : scene.poses) {
    if (scene.problem.HasParameterBlock(pose.data())) scene.problem.SetManifold(pose.data(), manifold);
  }
  scene.problem.SetParameterBlockConstant(scene.poses.begin()->second.data());
  return true;
}

class Target : public ceres::IterationCallback {
 public:
  explicit Target(double rss) : cost_(rss / 2) {}

  ceres::CallbackReturnType operator()(const ceres::IterationSummary& step) override {
    const bool reached = step.step_is_successful && step.cost <= cost_;
    return reached ? ceres::SOLVER_TERMINATE_SUCCESSFULLY : ceres::SOLVER_CONTINUE;
  }

 private:
  double cost_;
};

int Fail(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  return 2;
}

}  // namespace

int main(int count, char** arguments) {
  ceres::Solver::Options options;
  if (count != 6 || !ceres::StringToLinearSolverType(arguments[2], &options.linear_solver_type)) {
    return Fail("usage: peer FILE LINEAR_SOLVER RADIUS THREADS TARGET");
  }
  google::InitGoogleLogging(arguments[0]);
  const std::string path = arguments[1];
  std::ifstream file(path);
  if (!file) return Fail("the file cannot be opened");
  Scene scene;
  if (path.size() < 4 || path.substr(path.size() - 4) != ".g2o") {
    ReadBundle(file, scene);
    if (!file) return Fail("the file is not in the BAL format");
  } else if (!ReadPoseGraph(file, scene)) {
    return Fail("each pose needs a VERTEX line");
  }

  Target target(std::stod(arguments[5]));
  options.callbacks.push_back(&target);
  options.initial_trust_region_radius = std::stod(arguments[3]);
  options.num_threads = std::stoi(arguments[4]);
  options.max_num_iterations = 200;
  options.logging_type = ceres::SILENT;
  if (options.linear_solver_type == ceres::ITERATIVE_SCHUR) {
    options.preconditioner_type = ceres::SCHUR_JACOBI;
  }
  ceres::Solver::Summary summary;
  ceres::Solve(options, &scene.problem, &summary);
  if (!summary.IsSolutionUsable()) return Fail(summary.message.c_str());
  std::printf("{\"initial_rss\": %.12g, \"rss\": %.12g, \"iterations\": %zu, \"seconds\": %.6f}\n",
              2 * summary.initial_cost, 2 * summary.final_cost, summary.iterations.size() - 1,
              summary.total_time_in_seconds);
}
