// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// @title What a task's ledger takes, logs and refuses.
/// @notice The logs alone are enough to check every key, signature, trust figure and reward.
interface ILedger {
    enum Phase {
        BetweenRounds,
        InRound,
        Closed
    }

    struct Terms {
        bytes centreKey; // the key centre's public key, compressed
        bytes32 taskHash;
        bytes32 validationHash;
        uint32 seats; // the most updates that one round pays
        uint256 roundReward; // wei; a valid update earns roundReward / seats
        uint32 forgetting; // millionths of its history that a device loses with each record
    }

    /// @dev The compact form of ERC-2098.
    struct Signature {
        bytes32 r;
        bytes32 vs;
    }

    struct Enrolment {
        bytes16 identity;
        address account;
        bytes publicPart;
        Signature signature;
    }

    /// @dev The device signs the account, the update's hash and the time, with the round, its
    /// identity and the parent model's hash. The requester adds the MAE and the verdict.
    struct Record {
        address account;
        bytes32 updateHash;
        uint64 time;
        Signature signature;
        uint64 mae; // billionths; the largest value means that it could not be measured
        bool valid;
    }

    event TaskCreated(address requester, Terms terms, uint256 budget);
    event TaskFunded(uint256 amount);
    event TaskClosed(uint256 refund);
    event DeviceEnrolled(Enrolment enrolment);
    event KeyRotated(Enrolment enrolment);
    event KeyRevoked(bytes16 identity);
    event RoundStarted(uint16 round, bytes32 parentHash);
    event RoundFinished(uint16 round, bytes32 modelHash);
    event RewardWithdrawn(address account, uint256 amount);
    /// @param trust Millionths: the weighted share of the device's updates that were valid.
    event UpdateRecorded(
        uint16 round, bytes16 indexed identity, Record record, uint256 reward, uint256 trust
    );

    error InvalidTerms(uint32 seats, uint256 roundReward, uint32 forgetting);
    error NotRequester(address sender);
    error TaskIsClosed();
    error RoundInProgress(uint16 round);
    error RoundNotOpen(uint16 round);
    error NotNextRound(uint16 round, uint16 latest);
    error WrongParent(bytes32 parentHash, bytes32 modelHash);
    error Underfunded(uint256 budget, uint256 roundReward);
    error ZeroIdentity();
    error IdentityTaken(bytes16 identity);
    error UnknownIdentity(bytes16 identity);
    error AccountTaken(address account);
    error KeyNotActive(address account);
    error WrongSigner(address account);
    error AlreadyRecorded(bytes16 identity, uint16 round);
    error TooManyValid(uint256 valid, uint32 seats);
    error NothingOwed(address account);

    /// @notice Add to the budget.
    function fund() external payable;

    /// @notice Pin the keys of new identities. Each enrolment is signed by its own key.
    function enrol(Enrolment[] calldata enrolments) external;

    /// @notice Give an identity a new key, even after a revocation. Trust moves with the
    /// identity; the old account keeps its balance.
    function rotate(Enrolment calldata enrolment) external;

    /// @notice Stop an identity's key from earning. Its balance stays.
    function revoke(bytes16 identity) external;

    /// @notice Open the next round, if the budget covers all of it. Round 1 publishes the initial
    /// model's hash; each later round must name the result of the one before.
    function startRound(uint16 round, bytes32 parentHash) external;

    /// @notice Record a batch of the open round's updates, each device at most once a round.
    function settle(uint16 round, Record[] calldata records) external;

    /// @notice Settle the last batch, and publish the hash of the round's resulting model.
    function finishRound(uint16 round, Record[] calldata records, bytes32 modelHash) external;

    /// @notice Send an account its balance. Anyone may pay the gas.
    function withdraw(address payable account) external;

    /// @notice End the task, and return to the requester what nobody earned.
    function close() external;

    /// @notice The latest round, its phase, the current model's hash and the unspent budget.
    function status()
        external
        view
        returns (uint16 round, Phase phase, bytes32 modelHash, uint256 budget);

    /// @notice The wei that an account has earned and not withdrawn.
    function balanceOf(address account) external view returns (uint256);
}
